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
          files: ["**/internal/cli/*.go", "**/internal/server/*.go", "**/internal/web/*.go", "**/internal/mcpserver/*.go", "**/internal/eval/*.go", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun/internal/engine, desc: go through the root package}
            - {pkg: github.com/millrun/millrun/internal/flow, desc: go through the root package}
            - {pkg: github.com/millrun/millrun/internal/step, desc: go through the root package}
            - {pkg: github.com/millrun/millrun/internal/store, desc: go through the root package}
        only-faces-know-faces:
          files: ["$all", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/manual/**", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun/internal/cli, desc: nothing but the command puts faces together}
            - {pkg: github.com/millrun/millrun/internal/server, desc: nothing but the command puts faces together}
            - {pkg: github.com/millrun/millrun/internal/web, desc: nothing but the command puts faces together}
            - {pkg: github.com/millrun/millrun/internal/mcpserver, desc: nothing but the command puts faces together}
            - {pkg: github.com/millrun/millrun/internal/eval, desc: nothing but the command puts faces together}
        the-library-is-on-top:
          files: ["**/internal/{engine,flow,step,store,role,guard,judge,check,results,spec,evidence,workspace,forge,roster,config,inspect,proc}/*.go", "**/agent/**", "**/record/*.go", "**/postgres/*.go", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun$, desc: imports point down}
        tools-know-no-engine:
          files: ["**/internal/{store,role,guard,judge,check,results,spec,evidence,workspace,forge,roster,config,inspect}/*.go", "**/postgres/*.go", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun/internal/engine, desc: imports point down}
            - {pkg: github.com/millrun/millrun/internal/step, desc: imports point down}
        steps-know-no-store:
          files: ["**/internal/{step,role,guard,judge,check,results,spec,evidence,workspace,forge,roster,config,inspect}/*.go", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun/internal/store, desc: only the engine commits}
        agents-know-no-run:
          files: ["**/agent/**", "**/internal/proc/*.go", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun/record, desc: an adapter knows one invocation}
            - {pkg: github.com/millrun/millrun/internal/engine, desc: an adapter knows one invocation}
            - {pkg: github.com/millrun/millrun/internal/flow, desc: an adapter knows one invocation}
            - {pkg: github.com/millrun/millrun/internal/step, desc: an adapter knows one invocation}
            - {pkg: github.com/millrun/millrun/internal/store, desc: an adapter knows one invocation}
            - {pkg: github.com/millrun/millrun/internal/workspace, desc: an adapter knows one invocation}
            - {pkg: github.com/millrun/millrun/internal/check, desc: an adapter knows one invocation}
            - {pkg: github.com/millrun/millrun/internal/role, desc: an adapter knows one invocation}
            - {pkg: github.com/millrun/millrun/internal/config, desc: an adapter knows one invocation}
        postgres-stays-optional:
          files: ["$all", "!**/postgres/*.go", "!**/internal/{cli,pgtest,storetest}/*.go", "!$test"]
          deny:
            - {pkg: github.com/millrun/millrun/postgres, desc: a program that wants no cluster links none}
            - {pkg: github.com/jackc/pgx, desc: a program that wants no cluster links none}
            - {pkg: github.com/riverqueue, desc: a program that wants no cluster links none}
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
