server: ws://127.0.0.1:8080/conclaves/ws
name: vault
key_env: VAULT_KEY
working_dir: /srv/vault

# Whatever the broker sends, only these start, and none has the network.
allowed_bins: [cat, find, grep, ls, mv, printf, sort]
sandbox: {network: false}
