# The broker's config. `wardgate check` tests it, and SIGHUP reloads it.
server:
  listen: 127.0.0.1:8080
  admin_key_env: WARDGATE_ADMIN_KEY
  audit_retention: 2160h # 90 days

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
    # Commands run in the sandbox, and what they change can be undone. You are asked about hosts
    # and protected files. With deny-side-effects, you are asked about all that is not read-only.
    approvals:
      mode: workspace
    # To put a command before you first, or to forbid it, add rules. The first that matches decides.
    # rules:
    #   - {match: {command: git, args: [push]}, action: ask}
