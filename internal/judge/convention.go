package judge

import (
	"path"
	"slices"
	"strings"
)

const (
	scriptTypes = ".js .jsx .mjs .cjs .ts .tsx .mts .cts"
	classTypes  = ".java .kt .scala .groovy .cs .fs .vb .php .swift"
	sourceTypes = scriptTypes + " " + classTypes + " .go .py .rs .rb .c .cc .cpp .cxx .h .hpp .m .ex .exs .erl .sh .bash .bats .zsh .ps1" +
		" .pl .t .lua .dart .clj .hs .ml .zig .r .jl .feature .vue .svelte"

	configFiles = `millrun.toml makefile gnumakefile makefile.* *.mk justfile .justfile taskfile.yml taskfile.yaml rakefile *.rake
		cmakelists.txt ctestconfig.cmake ctestcustom.cmake cmakepresets.json magefile.go
		conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py setup.cfg pyproject.toml
		sitecustomize.py usercustomize.py *.pyc .coveragerc .flake8 mypy.ini .mypy.ini ruff.toml .ruff.toml pylintrc .pylintrc pyrightconfig.json
		package.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs bunfig.toml node.config.json turbo.json nx.json
		jest.config.* jest.setup.* jest-setup.* jest.preset.* vitest.config.* vitest.setup.* vitest.workspace.* vitest.projects.* vite.config.* setuptests.*
		babel.config.* .babelrc* .swcrc tsconfig*.json jsconfig.json eslint.config.* .eslintrc* .eslintignore biome.json biome.jsonc
		.prettierrc* prettier.config.* .prettierignore .mocharc* .nycrc* .c8rc* .taprc ava.config.* karma.conf.* playwright.config.* cypress.config.*
		.golangci.* staticcheck.conf cargo.toml clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml rust-toolchain rust-toolchain.toml nextest.toml
		pom.xml mvnw mvnw.cmd build.gradle build.gradle.kts gradlew gradlew.bat gradle.properties gradle-wrapper.* junit-platform.properties testng.xml checkstyle*.xml
		*.runsettings xunit.runner.json directory.build.props directory.build.targets .rspec .rubocop.yml .simplecov
		phpunit.xml* phpunit.dist.xml phpstan.neon* psalm.xml phpcs.xml* .credo.exs .shellcheckrc .shellspec .clang-tidy .pre-commit-config.yaml`
	// A file or folder of these names, on Python's path, stands in for a runner.
	runnerModules = "pytest _pytest pluggy iniconfig unittest doctest xdist sitecustomize usercustomize"

	fixtureFolders = "testdata test-data test_data __snapshots__ __fixtures__ __image_snapshots__ test-fixtures test_fixtures golden goldens"
	// These hold fixtures as data, but are also names for product code.
	dataFolders  = "fixtures snapshots expected cassettes"
	fixtureFiles = "*.snap *.snapshot *.golden *.expected *.ambr expected.* expected_* expected-*"
	testFolders  = `test tests __tests__ __test__ __mocks__ e2e mocks testutil testutils test-utils test_utils test-util testhelper testhelpers
		test-helpers test_helpers testsupport test-support test_support testlib testkit testsuite unittests *_tests *-tests *.tests *.test *.unittests *.integrationtests`
	testFiles = `test tests test_* test-* *_test *-test *.test *_tests *.tests *_unittest *.spec *.test-d *.cy *.e2e *.e2e-spec
		testutil testutils testhelper testhelpers runtests run_tests run-tests`
	// Go names a package of helpers xtest. These only look like one.
	notHelpers = "latest contest protest attest detest greatest fastest shortest smartest lightest brightest softest hottest strictest speedtest loadtest backtest pentest abtest"
)

// conventional returns the kind that a path has by its name alone.
func conventional(name string) Kind {
	lower := strings.ToLower(name)
	folders, file := strings.Split(path.Dir(lower), "/"), path.Base(lower)
	under := func(patterns string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return like(folder, patterns) })
	}
	isSource := oneOf(path.Ext(file), sourceTypes)
	switch {
	case strings.Contains("/"+lower, "/node_modules/"), under(".mvn .cargo *.dist-info *.egg-info"), shadowsRunner(lower):
		return Config
	case under(fixtureFolders), !isSource && (like(file, fixtureFiles) || mentions(file, ".golden. .expected. .approved. .verified.")):
		return Fixture
	case inTestFolder(name, folders) && under(dataFolders) && file != "conftest.py" && !isTestFile(name):
		return Fixture
	case isSource && isTestFile(name):
		return Test
	case like(file, configFiles):
		return Config
	case inTestFolder(name, folders) && isSource:
		return Test
	case inTestFolder(name, folders), !isSource && under(dataFolders) && !strings.Contains("/"+lower, "/src/main/"):
		return Fixture
	}
	return Code
}

func shadowsRunner(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return path.Ext(name) == ".py" && oneOf(strings.TrimSuffix(top, ".py"), runnerModules)
}

func isTestFile(name string) bool {
	ext := path.Ext(name)
	stem := strings.TrimSuffix(path.Base(name), ext)
	switch {
	case ext == ".go":
		return like(stem, "*_test mock_* *_mock *_mocks testutil testutils testhelper testhelpers test_helper* test_util*")
	case oneOf(ext, classTypes):
		return !strings.Contains("/"+name, "/src/main/") && (like(stem, "*Test *Tests *TestCase") || len(stem) > 4 && strings.HasPrefix(stem, "Test") && stem[4] < 'a')
	case ext == ".rs":
		return like(stem, "test tests *_test *_tests test_util* test_helper* test_support testutil*")
	case oneOf(ext, ".bats .t .feature"), oneOf(ext, ".rb .lua .sh") && like(stem, "*_spec spec_helper"):
		return true
	}
	return like(strings.ToLower(stem), testFiles)
}

func inTestFolder(name string, folders []string) bool {
	ext := path.Ext(name)
	spelled := strings.Split(name, "/")
	for i, folder := range folders {
		inSrc := i > 0 && folders[i-1] == "src"
		switch {
		case inSrc && folder == "main" && !oneOf(ext, scriptTypes): // Below are a JVM's package names.
			return false
		case like(folder, testFolders),
			inSrc && like(spelled[i], "*Test testFixtures it"),
			folder == "testing" && (i == 0 || ext == ".go"),
			folder == "spec" && (ext == ".rb" || i == 0 && (oneOf(ext, scriptTypes) || len(folders) > 1 && oneOf(folders[1], "fixtures support"))),
			ext == ".go" && i == len(folders)-1 && like(folder, "*test *mock *mocks *fakes") && !oneOf(folder, notHelpers):
			return true
		}
	}
	return false
}
