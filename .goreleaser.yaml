# goreleaser release --clean builds a tagged commit into dist/. With --snapshot it needs no tag.
version: 2
project_name: wardgate

builds:
  - &program
    id: wardgate
    main: ./cmd/wardgate
    binary: wardgate
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X wardgate/internal/version.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: conclave
    main: ./cmd/conclave
    binary: conclave
  - <<: *program
    id: wardgate-cli
    main: ./cmd/wardgate-cli
    binary: wardgate-cli
  - <<: *program
    id: wardgate-cli-windows
    main: ./cmd/wardgate-cli
    binary: wardgate-cli
    goos: [windows]
    # /etc/wardgate-cli would be looked for on whichever drive the agent is on.
    ldflags: ["-s -w -X wardgate/internal/version.release={{ .Version }} -X main.configPath=C:/ProgramData/wardgate-cli/config.yaml"]

archives:
  - id: unix
    ids: [wardgate, conclave, wardgate-cli]
    files: [README*, docs, examples/systemd] # not all of examples, where a .env may lie
  - id: windows
    ids: [wardgate-cli-windows]
    name_template: "wardgate-cli_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [zip]
    files: [README*]

# One package a role, since the three belong on different hosts. None runs a script or starts a service.
nfpms:
  - &package
    id: wardgate
    package_name: wardgate
    ids: [wardgate]
    description: Broker between AI agents and the shells and APIs that they use
    maintainer: The Wardgate project
    section: admin
    formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    contents:
      - {src: examples/systemd/wardgate.service, dst: /usr/lib/systemd/system/wardgate.service}
      - {src: examples/systemd/wardgate.sysusers, dst: /usr/lib/sysusers.d/wardgate.conf}
      - {src: docs, dst: /usr/share/doc/wardgate/docs, type: tree}
  - <<: *package
    id: wardgate-conclave
    package_name: wardgate-conclave
    ids: [conclave]
    description: Daemon that runs an AI agent's commands in a sandbox, for a Wardgate broker
    contents:
      - {src: examples/systemd/wardgate-conclave.service, dst: /usr/lib/systemd/system/wardgate-conclave.service}
      - {src: examples/systemd/wardgate-conclave.sysusers, dst: /usr/lib/sysusers.d/wardgate-conclave.conf}
      - {src: examples/systemd/wardgate-conclave.apparmor, dst: /etc/apparmor.d/wardgate-conclave, type: config, packager: deb}
  - <<: *package
    id: wardgate-cli
    package_name: wardgate-cli
    ids: [wardgate-cli]
    description: Command line by which an AI agent uses a Wardgate broker
    contents:
      - {src: wardgate-cli, dst: /usr/bin/wardgate-sh, type: symlink}

checksum:
  name_template: checksums.txt
snapshot:
  version_template: "{{ incpatch .Version }}-dev.{{ .ShortCommit }}"
changelog:
  disable: true
release:
  disable: true
