package proc

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/millrun/millrun/internal/fspath"
)

// toolchain is the places where a family of build tools must be able to write.
// Paths that are not absolute, as when a variable is unset, are ignored.
type toolchain struct {
	// program is one whose presence makes missing places worth creating. If it
	// is empty they always are.
	program     string
	dirs, files []string
}

// toolchains returns the caches for an environment, each before any cache inside
// it, and the user's configuration, which no cache may contain.
func toolchains(env []string) (chains []toolchain, configuration []string) {
	get := func(name string) string { return Getenv(env, name) }
	in := func(dir string, names ...string) []string {
		if dir == "" {
			return nil
		}
		paths := make([]string, len(names))
		for i, name := range names {
			paths[i] = dir + "/" + name
		}
		return paths
	}
	home := get("HOME")
	place := func(variable, inHome string) string { return cmp.Or(get(variable), cmp.Or(in(home, inHome)...)) }
	cache, data := place("XDG_CACHE_HOME", ".cache"), place("XDG_DATA_HOME", ".local/share")
	cargo, gradle := place("CARGO_HOME", ".cargo"), place("GRADLE_USER_HOME", ".gradle")
	npm := cmp.Or(get("npm_config_cache"), place("NPM_CONFIG_CACHE", ".npm"))
	gopath := cmp.Or(filepath.SplitList(place("GOPATH", "go"))...)

	general, pnpm := []string{cache}, in(data, "pnpm")
	if runtime.GOOS == "darwin" {
		general, pnpm = append(general, in(home, "Library/Caches")...), in(home, "Library/pnpm")
	}
	chains = []toolchain{
		{dirs: append(general, npm, get("GOCACHE"), get("GOMODCACHE"), get("GOTMPDIR"),
			get("YARN_CACHE_FOLDER"), get("YARN_GLOBAL_FOLDER"), get("COREPACK_HOME"), get("BUN_INSTALL_CACHE_DIR"),
			get("PIP_CACHE_DIR"), get("UV_CACHE_DIR"), get("POETRY_CACHE_DIR"), get("CARGO_TARGET_DIR"),
			get("CCACHE_DIR"), get("SCCACHE_DIR"), get("NUGET_PACKAGES"), get("NUGET_HTTP_CACHE_PATH"))},
		{program: "go", dirs: slices.Concat(in(cache, "go-build"), in(gopath, "pkg/mod", "pkg/sumdb"))},
		{program: "node", dirs: slices.Concat(in(npm, "_cacache", "_logs"), in(cache, "node", "node-gyp", "pnpm", "yarn"),
			in(cmp.Or(get("PNPM_HOME"), cmp.Or(pnpm...)), "store"), in(home, ".yarn/berry"))},
		{program: "bun", dirs: in(place("BUN_INSTALL", ".bun"), "install/cache")},
		{program: "python3", dirs: in(cache, "pip", "uv", "pypoetry")},
		{program: "cargo", dirs: in(cargo, "registry", "git"), files: in(cargo, ".package-cache", ".package-cache-mutate", ".global-cache")},
		{program: "java", dirs: slices.Concat(in(home, ".m2/repository", ".m2/wrapper"),
			in(gradle, "caches", "wrapper", "daemon", "native", "jdks", "workers", "notifications", ".tmp"))},
		{program: "dotnet", dirs: slices.Concat(in(home, ".nuget/packages"), in(data, "NuGet"))},
	}
	return chains, slices.Concat([]string{home, place("XDG_CONFIG_HOME", ".config"), cargo, gradle}, in(home, ".m2", ".ssh"))
}

// addCaches grants the tool caches for cmd's environment.
func (g *grants) addCaches(cmd *exec.Cmd) {
	chains, configuration := toolchains(cmd.Env)
	configuration = g.paths.all(cmd.Dir, configuration)
	programs := g.paths.all(cmd.Dir, searchPath(cmd.Env))
	allowed := func(path string) bool { return !g.opensProtected(path) && !holdsAny(path, programs) }

	var roots []string
	for _, chain := range chains {
		wanted := sync.OnceValue(func() bool {
			return chain.program == "" || filepath.Base(cmd.Path) == chain.program ||
				slices.ContainsFunc(programs, func(dir string) bool { return exists(dir + "/" + chain.program) })
		})
		for i, name := range slices.Concat(chain.dirs, chain.files) {
			if name = filepath.Clean(name); !filepath.IsAbs(name) || insideAny(name, g.granted) {
				continue
			}
			path, create := g.paths.resolve(name), createFile
			if i < len(chain.dirs) {
				create = createDir
			}
			// A confined process could have left a link in a cache, to have its
			// target granted the next time.
			planted := slices.ContainsFunc(roots, func(root string) bool {
				return fspath.Holds(root, name) && !fspath.Holds(g.paths.resolve(root), path)
			})
			if planted || holdsAny(path, configuration) {
				continue
			}
			roots = append(roots, name)
			if !allowed(path) {
				g.granted = append(g.granted, subdirectories(path, allowed)...)
			} else if exists(path) || wanted() && create(path) == nil {
				g.granted = append(g.granted, path)
			}
		}
	}
}

// subdirectories returns the usable parts of a cache that cannot be granted whole.
func subdirectories(dir string, allowed func(string) bool) []string {
	entries, _ := os.ReadDir(dir)
	var parts []string
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() && allowed(path) {
			parts = append(parts, path)
		}
	}
	return parts
}

func createDir(path string) error { return os.MkdirAll(path, 0o700) }

func createFile(path string) error {
	if err := createDir(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}
