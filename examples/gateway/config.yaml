# Two APIs that the agent calls without holding their credentials. It needs no conclave.
server:
  listen: 127.0.0.1:8080
  admin_key_env: WARDGATE_ADMIN_KEY
  audit_retention: 2160h # 90 days

agents:
  - {id: agent, key_env: AGENT_KEY}

endpoints:
  # A preset names an API's operations. Those that are not listed are denied.
  github:
    preset: github
    upstream: https://api.github.com # the preset's own; change it for GitHub Enterprise
    auth: {credential_env: GITHUB_TOKEN}
    capabilities: {read_data: allow, create_issues: ask}

  # Any other API takes rules. The first that matches decides, and no match denies.
  billing:
    description: Invoices
    upstream: https://billing.example.com/v2
    auth: {type: header, header: X-Api-Key, credential_env: BILLING_KEY}
    filter: {patterns: [api_keys, credit_cards], action: redact}
    rules:
      - {match: {method: GET, path: /invoices/*}, action: allow, rate_limit: {max: 60, window: 1m}}
      - {match: {method: POST, path: /invoices/*/send}, action: ask}
