server: ws://127.0.0.1:8080/conclaves/ws
name: code
key_env: CODE_KEY
working_dir: /srv/project
sandbox:
  path_dirs: [/usr/local/go/bin]
