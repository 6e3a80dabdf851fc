# Read and search a folder, and change nothing. With no mode, the rest is denied and nobody is asked.
server:
  listen: 127.0.0.1:8080
  admin_key_env: WARDGATE_ADMIN_KEY
  audit_retention: 2160h # 90 days

agents:
  - {id: agent, key_env: AGENT_KEY}

conclaves:
  source:
    description: Source code, to read only
    key_env: SOURCE_KEY
    timeout: 1m
    use: [read-only]
    tools: {allow: [file_read, list_directory]}
