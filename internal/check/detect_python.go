package check

import (
	"io/fs"
	"runtime"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

type pyproject struct {
	Project struct {
		Dependencies []string
		Dynamic      []string
		Extras       map[string][]string `toml:"optional-dependencies"`
	}
	// A group's entry is a requirement, or a table that includes another group.
	Groups      map[string][]any `toml:"dependency-groups"`
	BuildSystem *struct{}        `toml:"build-system"`
	Tool        struct {
		Poetry struct {
			Dependencies    map[string]any
			DevDependencies map[string]any `toml:"dev-dependencies"`
			Group           map[string]any
		}
	}
}

// testExtras are the usual names for what a project's tests need.
func testExtras() []string { return []string{"dev", "test", "tests", "testing"} }

func pythonProgram() string {
	if runtime.GOOS == "windows" {
		return "python"
	}
	return "python3"
}

// python sets up into .venv, which [Environ] then makes the Python of every
// later command.
func (p project) python() Detected {
	if len(p.glob("*.py", "*/*.py", "src/*/*.py", "tests/*/*.py")) == 0 && !p.has("pyproject.toml", "pytest.ini") {
		return Detected{}
	}
	text := p.read("pyproject.toml")
	var manifest pyproject
	if toml.Unmarshal([]byte(text), &manifest) != nil {
		manifest = pyproject{}
	}
	found := Detected{Setup: p.pythonSetup(manifest)}
	configured := p.has("pytest.ini", "conftest.py") || strings.Contains(text, "[tool.pytest") ||
		strings.Contains(p.read("setup.cfg"), "[tool:pytest]") || strings.Contains(p.read("tox.ini"), "[pytest]")
	switch {
	case !configured && p.has("manage.py"):
		found.Checks = []string{pythonProgram() + " manage.py test"}
	case configured || p.hasPythonTests():
		check := pythonProgram() + " -m pytest"
		if len(found.Setup) == 0 && len(p.glob("src/*.py", "src/*/*.py")) > 0 {
			check = "PYTHONPATH=src " + check
		}
		found.Checks = []string{check}
	}
	return found
}

// hasPythonTests looks in the usual places and, only in a Python project,
// everywhere: other projects keep helper scripts with tests of their own.
func (p project) hasPythonTests() bool {
	everywhere := p.has("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
	found := false
	_ = fs.WalkDir(p.tree, ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			if entry.Name()[0] == '.' || entry.Name() == "node_modules" || !everywhere && top != "tests" && top != "test" {
				return fs.SkipDir
			}
		case strings.HasSuffix(name, "_test.py") || strings.HasPrefix(entry.Name(), "test_") && strings.HasSuffix(name, ".py"):
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}

func (p project) pythonSetup(manifest pyproject) []string {
	venv, pip := pythonProgram()+" -m venv --clear .venv", pythonProgram()+" -m pip install --quiet --disable-pip-version-check "
	poetry := manifest.Tool.Poetry
	delete(poetry.Dependencies, "python")
	switch {
	case p.has("uv.lock"):
		sync := []string{"uv sync --frozen"}
		for _, name := range testExtras() {
			if _, ok := manifest.Project.Extras[name]; ok {
				sync = append(sync, "--extra", name)
			}
			if _, ok := manifest.Groups[name]; ok {
				sync = append(sync, "--group", name)
			}
		}
		return []string{strings.Join(sync, " "), "uv pip install --quiet pytest"}
	case p.has("poetry.lock") || len(poetry.Dependencies)+len(poetry.DevDependencies)+len(poetry.Group) > 0:
		return []string{venv, "poetry install --no-interaction", pip + "pytest"}
	case p.has("Pipfile.lock"):
		return []string{venv, "pipenv sync --dev", pip + "pytest"}
	case p.has("Pipfile"):
		return []string{venv, "pipenv install --dev --skip-lock", pip + "pytest"}
	}
	files, packages := p.requirementFiles(), p.declaredPackages(manifest)
	if len(files)+len(packages) == 0 {
		return nil
	}
	setup := []string{venv}
	if len(files) > 0 {
		// On their own, since pip refuses to mix hashed requirements with others.
		setup = append(setup, pip+"-r "+strings.Join(files, " -r "))
	}
	if len(packages) == 0 && p.installable(manifest) {
		packages = []string{"-e", "."}
	}
	return append(setup, pip+strings.Join(append(packages, "pytest"), " "))
}

// requirementFiles returns those that the code or its tests need and that are not empty.
func (p project) requirementFiles() []string {
	names := []string{"requirements.txt", "requirements/base.txt"}
	for _, extra := range testExtras() {
		names = append(names, "requirements-"+extra+".txt", "requirements_"+extra+".txt", extra+"-requirements.txt", "requirements/"+extra+".txt")
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(strings.Split(p.read(name), "\n"), func(line string) bool {
			line = strings.TrimSpace(line)
			return line != "" && line[0] != '#'
		})
	})
}

func (p project) installable(manifest pyproject) bool {
	return manifest.BuildSystem != nil || p.has("setup.py")
}

// declaredPackages returns pip's arguments for the dependencies in
// pyproject.toml, setup.py or setup.cfg; none if there are none.
func (p project) declaredPackages(manifest pyproject) []string {
	legacy := p.read("setup.py") + p.read("setup.cfg")
	own := slices.Clone(manifest.Project.Dependencies)
	var extras, groups []string
	for _, name := range testExtras() {
		own = append(own, manifest.Project.Extras[name]...)
		if len(manifest.Project.Extras[name]) > 0 || strings.Contains(legacy, "extras_require") && strings.Contains(legacy, name) {
			extras = append(extras, name)
		}
		for _, entry := range manifest.Groups[name] {
			if requirement, ok := entry.(string); ok {
				groups = append(groups, requirement)
			}
		}
	}
	declares := len(own)+len(extras)+len(groups) > 0 || slices.Contains(manifest.Project.Dynamic, "dependencies") ||
		strings.Contains(strings.ReplaceAll(legacy, "install_requires=[]", ""), "install_requires")
	if declares && p.installable(manifest) {
		own = []string{"-e", "."}
		if len(extras) > 0 {
			own[1] = ".[" + strings.Join(extras, ",") + "]"
		}
	}
	args := slices.Concat(own, groups)
	for i, arg := range args {
		args[i] = quoted(arg)
	}
	return args
}
