# wardgate dev writes this file anew at each start. For a config to keep, use wardgate init.
server:
  listen: {{yaml .Listen}}
  admin_key_env: WARDGATE_ADMIN_KEY
  console_exec: true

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
    approvals:
      mode: deny-side-effects
