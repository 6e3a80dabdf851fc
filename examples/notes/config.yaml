# A folder of notes. With no rules and no mode, the templates are all that the agent can run.
server:
  listen: 127.0.0.1:8080
  admin_key_env: WARDGATE_ADMIN_KEY
  audit_retention: 2160h # 90 days

agents:
  - {id: agent, key_env: AGENT_KEY}

conclaves:
  vault:
    description: Personal notes in Markdown
    key_env: VAULT_KEY
    use: [notes] # search, grep, read, list, outline, recent
    tools: {deny: [shell_execute]}
    commands:
      jot:
        description: Add a line to the inbox
        template: printf '%s\n' {text} >> inbox.md
        args: [{name: text, allow_options: true}]
      archive:
        description: Move a note to archive/
        template: mv -n -- {file} archive/
        args: [{name: file, type: path}]
        rules:
          - {match: {file: "journal/*"}, action: deny, message: The journal stays where it is.}
          - {action: ask}
