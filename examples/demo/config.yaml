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
      mode: workspace # commands run, and what they change can be undone
    rules:
      - match: {command: rm}
        action: deny
        message: move files to .trash/ instead
    commands:
      search:
        description: Find files by name
        template: find . -iname {name}
        args: [{name: name}]
