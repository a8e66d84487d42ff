version: "2"
run:
  build-tags: [postgres, integration, replay]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions: # A buffered writer reports its first error on Flush.
        - (*bufio.Writer).WriteString
        - (*bufio.Writer).WriteByte
    depguard:
      rules:
        flow-is-pure:
          files: ["**/internal/flow/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, crypto/sha256, encoding/hex, encoding/json, fmt, maps, path/filepath, slices, strings, time, unicode/utf8,
                  github.com/millrun/millrun/agent$, github.com/millrun/millrun/record$]
        engine-knows-no-work:
          files: ["**/internal/engine/*.go", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun/internal/step, desc: the engine is handed a performer}
            - {pkg: github.com/millrun/millrun/internal/role, desc: the engine knows no prompt}
            - {pkg: github.com/millrun/millrun/internal/check, desc: the engine knows no check}
            - {pkg: github.com/millrun/millrun/internal/workspace, desc: the engine knows no git command}
        faces-call-the-library:
          files: ["**/internal/cli/*.go", "**/internal/server/*.go", "**/internal/web/*.go", "**/internal/mcpserver/*.go", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun/internal/engine, desc: go through the root package}
            - {pkg: github.com/millrun/millrun/internal/flow, desc: go through the root package}
            - {pkg: github.com/millrun/millrun/internal/step, desc: go through the root package}
            - {pkg: github.com/millrun/millrun/internal/store, desc: go through the root package}
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
