# The broker's config. `wardgate check` tests it, and SIGHUP reloads it.
server:
  listen: 127.0.0.1:8080
  admin_key_env: WARDGATE_ADMIN_KEY

security:
  tier: {{.Tier}}

agents:
  - id: coder
    key_env: WARDGATE_AGENT_CODER_KEY

conclaves:
  {{.Conclave}}:
    description: The project's workspace
    key_env: WARDGATE_CONCLAVE_CODE_KEY
    cwd: {{yaml .Workspace}}
    # Read-only commands run. The rest waits for your approval.
    approvals:
      mode: deny-side-effects
    # To let it build, test and commit without asking, add:
    # use: [coding]
    # The first rule that matches decides. No command has the network unless it is given here.
    rules:
      - match: {command: git, args: [push]}
        action: ask
        network: true
