//go:build unix

package check

import (
	"strings"
	"testing"
	"testing/fstest"
)

type files = map[string]string

func TestDetect(t *testing.T) {
	const (
		node = `{"scripts":{"test":"jest"},"devDependencies":{"jest":"1"}`
		venv = "python3 -m venv --clear .venv; "
		pip  = "python3 -m pip install --quiet --disable-pip-version-check "
		test = "python3 -m pytest"
	)
	for _, tt := range []struct {
		name          string
		files         files
		setup, checks string
	}{
		{"nothing", files{"README": ""}, "", ""},
		{"npm, locked", files{"package.json": "\uFEFF" + node + "}", "package-lock.json": ""}, "npm ci --no-audit --no-fund", "npm test"},
		{"npm, no lockfile", files{"package.json": node + "}"}, "npm install --no-package-lock --no-audit --no-fund", "npm test"},
		{"declared beats lockfile", files{"package.json": node + `,"packageManager":"pnpm@9.0.0"}`, "yarn.lock": ""}, "pnpm install --no-lockfile", "pnpm test"},
		{"yarn classic", files{"package.json": node + "}", "yarn.lock": ""}, "yarn install --frozen-lockfile", "yarn test"},
		{"yarn berry", files{"package.json": node + "}", "yarn.lock": "#\n__metadata:\n"}, "yarn install --immutable", "yarn test"},
		{"bun", files{"package.json": node + "}", "bun.lock": ""}, "bun install --frozen-lockfile", "bun run test"},
		{"all scripts", files{"package.json": `{"scripts":{"test":"jest --watch","test:ci":"jest --watchAll=false","typecheck":"tsc","build":"tsc -w","lint":"eslint ."}}`}, "", "npm run lint; npm run typecheck; npm run test:ci"},
		{"placeholder, so make", files{"package.json": `{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}`, "Makefile": ".PHONY: test\ntest := x\nall check: a\n"}, "", "make check"},
		{"broken package.json", files{"package.json": "{", "go.mod": "", "Makefile": "test:\n"}, "", "go test ./..."},
		{"go.work", files{"go.work": "go 1.22\nuse ./a // first\nuse (\n\t.\n\tusers\n\t../outside\n)\nreplace (\n\tx => ./x\n)\n"}, "", "go test ./a/... ./... ./users/..."},
		{"cargo workspace", files{"Cargo.toml": "[workspace]"}, "", "cargo test --workspace"},
		{"gradle wrapper", files{"build.gradle.kts": "", "gradlew": ""}, "", "sh gradlew test --no-daemon"},
		{"maven", files{"pom.xml": ""}, "", "mvn -B test"},
		{"dotnet", files{"a.sln": "", "a.csproj": ""}, "", "dotnet test"},
		{"python, no dependencies", files{"pyproject.toml": "[project]\ndependencies=[]", "requirements.txt": "# none", "src/a/b.py": "", "tests/test_a.py": ""}, "", "PYTHONPATH=src " + test},
		{"requirements", files{"requirements.txt": "six", "requirements-dev.txt": "mock", "test_a.py": ""}, venv + pip + "-r requirements.txt -r requirements-dev.txt; " + pip + "pytest", test},
		{"package", files{"pyproject.toml": "[build-system]\nrequires=[]\n[project.optional-dependencies]\ntest=['mock']", "conftest.py": ""}, venv + pip + "-e '.[test]' pytest", test},
		{"application", files{"pyproject.toml": "[project]\ndependencies=['six>=1']", "a_test.py": ""}, venv + pip + "'six>=1' pytest", test},
		{"uv", files{"pyproject.toml": "[dependency-groups]\ntest=[]", "uv.lock": "", "test_a.py": ""}, "uv sync --frozen --group test; uv pip install --quiet pytest", test},
		{"a helper script's tests", files{"go.mod": "", "scripts/test_x.py": ""}, "", "go test ./..."},
	} {
		tree := fstest.MapFS{}
		for name, content := range tt.files {
			tree[name] = &fstest.MapFile{Data: []byte(content)}
		}
		got := Detect(tree)
		if strings.Join(got.Setup, "; ") != tt.setup || strings.Join(got.Checks, "; ") != tt.checks {
			t.Errorf("%s: Detect = %q, want set-up %q and checks %q", tt.name, got, tt.setup, tt.checks)
		}
	}
}
