server:
  listen: 0.0.0.0:8080
  state_dir: /var/lib/wardgate
  admin_key_env: WARDGATE_ADMIN_KEY
  audit_retention: 2160h # 90 days

agents:
  - {id: agent, key_env: AGENT_KEY}

conclaves:
  code:
    description: The project's workspace
    key_env: CODE_KEY
    approvals: {mode: deny-side-effects} # read-only commands run, and the rest asks
