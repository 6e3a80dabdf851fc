description: A remote shell, over SSH
adapter: ssh
auth_type: ssh-key
capabilities:
  - name: exec_commands
    description: Run any command that the account can, outside every sandbox
    rules:
      - {match: {method: POST, path: /exec}, examples: {match: [POST /exec]}}
