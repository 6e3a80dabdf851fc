# Every key of the AGPL Wardgate that is supported here.
server:
  listen: "127.0.0.1:0"
  base_url: https://gate.example
  admin_key_env: ADMIN_KEY
  grants_file: grants.json
  logging: {max_entries: 500, store_bodies: true}
  jwt: {secret: "", secret_env: JWT_SECRET, issuer: me, audience: gate}
agents:
  - {id: helper, key_env: HELPER_KEY}
notify:
  timeout: 10m
  webhook: {url: "http://127.0.0.1:9/hook", headers: {X-Team: ops}}
  slack: {webhook_url: "http://127.0.0.1:9/slack"}
presets_dir: ./no-such-folder
custom_presets:
  shop:
    description: A shop
    upstream: https://shop.example/api
    docs_url: https://shop.example/docs
    auth_type: bearer
    capabilities:
      - name: browse
        description: Read the catalogue
        rules: [{match: {method: GET, path: /items*}, message: browsing}]
filter_defaults:
  enabled: true
  patterns: [otp_codes, verification_links, api_keys, ssn, passport, credit_cards, passwords, private_keys]
  custom_patterns: [{name: order, pattern: 'ORD-(\d+)', description: Order numbers}]
  action: redact
  replacement: "[hidden]"
  sse_mode: passthrough
endpoints:
  shop:
    preset: shop
    auth: {type: bearer, credential_env: SHOP_TOKEN}
    capabilities: {browse: allow}
  todoist:
    preset: todoist
    auth: {type: bearer, credential_env: TODOIST_TOKEN}
    capabilities: {read_data: allow, close_tasks: ask, delete_tasks: deny}
  plain:
    adapter: HTTP
    description: Any region
    agents: [helper]
    upstream: https://eu.api.example
    allowed_upstreams: ["https://*.api.example"]
    timeout: 1m
    docs_url: https://api.example/docs
    auth: {type: header, header: X-Api-Key, prefix: "Key ", credential_env: PLAIN_TOKEN}
    filter: {enabled: false}
    rules:
      - match: {method: POST, path: /jobs/*/start}
        action: ask
        message: Starting a job costs money
        rate_limit: {max: 10, window: 1h}
        time_range: {hours: ["09:00-17:00"], days: [Mon, tue]}
      - {match: {method: "*"}, action: deny}
conclaves:
  notes:
    description: A vault
    key_env: NOTES_KEY
    agents: [helper]
    cwd: /data/vault
    allow_redirects: false
    max_input_bytes: 1048576
    max_output_bytes: 10485760
    filter: {action: block}
    rules:
      - {match: {command: rg, args_pattern: "^-n ", cwd_pattern: /data/**}, action: allow}
      - {match: {command: "*"}, action: deny}
    commands:
      search:
        description: Find notes by name
        template: find . -iname {name}
        args: [{name: name, description: A glob}]
        action: ask
      read:
        template: cat {file}
        args: [{name: file, type: path, allowed_paths: ["notes/**"]}]
        filter: {action: redact}
        rules:
          - {match: {file: "notes/private/**"}, action: deny, message: Private}
          - {match: {file: "notes/**"}, action: allow}
