server: http://wardgate:8080
key_env: AGENT_KEY
