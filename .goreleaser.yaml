version: 2
project_name: millrun

before:
  hooks:
    - go run ./internal/manual .manual

builds:
  - main: ./cmd/millrun
    env: [CGO_ENABLED=0]
    # Go takes the version from the tag.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - docs/*.md
      - docs/images/*
      - {src: .manual/man/*, dst: man, strip_parent: true}
      - {src: .manual/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    maintainer: The millrun authors <millrun@localhost>
    description: Turns a ticket into a reviewed, verified git branch, with the coding agents that you have
    license: MIT
    section: devel
    dependencies: ["git (>= 1:2.38)"]
    recommends: [ca-certificates]
    # For the demo's project.
    suggests: [golang-go]
    contents:
      - {src: .manual/man/*, dst: /usr/share/man/man1/}
      - {src: .manual/completions/millrun.bash, dst: /usr/share/bash-completion/completions/millrun}
      - {src: .manual/completions/_millrun, dst: /usr/share/zsh/vendor-completions/_millrun}
      - {src: .manual/completions/millrun.fish, dst: /usr/share/fish/vendor_completions.d/millrun.fish}
      - {src: LICENSE, dst: /usr/share/doc/millrun/copyright}
      - {src: README.md, dst: /usr/share/doc/millrun/README.md}
      - {src: docs/*.md, dst: /usr/share/doc/millrun/docs/}
      - {src: docs/images/*, dst: /usr/share/doc/millrun/docs/images/}

checksum:
  name_template: checksums.txt

release:
  draft: true
