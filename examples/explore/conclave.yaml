server: ws://127.0.0.1:8080/conclaves/ws
name: source
key_env: SOURCE_KEY
working_dir: /srv/source

# The kernel holds these even if the broker's policy is changed.
filesystem: {allow_write: false}
sandbox: {network: false}
