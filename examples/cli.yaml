# The agent's config for the notes, coding, explore and gateway examples.
server: http://127.0.0.1:8080
key_env: AGENT_KEY
