# A project. The agent edits, builds, tests and commits by itself, and asks before anything else.
server:
  listen: 127.0.0.1:8080
  admin_key_env: WARDGATE_ADMIN_KEY
  audit_retention: 2160h # 90 days

agents:
  - {id: agent, key_env: AGENT_KEY}

conclaves:
  code:
    description: The project's checkout
    key_env: CODE_KEY
    timeout: 15m
    approvals: {mode: deny-side-effects}
    allow_redirects: true
    tools: {allow: [file_write, file_edit]} # no folder grant is needed in the workspace
    rules:
      - match: {command: git, args: [push], args_pattern: '(^| )(--force|--mirror|-[a-z]*f|\+)'}
        action: deny
        message: Push a new branch instead of rewriting one.
        examples:
          match: [git push --force, git push -uf origin main, git push origin +main]
          no_match: [git push origin my-fix]
      - {match: {command: git, args: [push]}, action: ask, network: true}
      - {match: {command: git, args: [fetch]}, action: ask, network: true}
      - {match: {command: go, args: [mod, download]}, action: ask, network: true}
    use: [coding] # read after the rules above
