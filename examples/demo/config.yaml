# The broker's config for `make demo`.
server:
  listen: 127.0.0.1:0 # any free port

agents:
  - id: coder
    key_env: CODER_KEY

conclaves:
  code:
    description: A small project
    key_env: CODE_KEY
    approvals:
      mode: deny-side-effects # read-only commands run, and the rest asks
    rules:
      - match: {command: rm}
        action: deny
        message: move files to .trash/ instead
    commands:
      search:
        description: Find files by name
        template: find . -iname {name}
        args: [{name: name}]
