server: ws://wardgate:8080/conclaves/ws
name: code
key_env: CODE_KEY
working_dir: /workspace
sandbox: {isolation: container} # it serves one agent, and reaches only the broker
