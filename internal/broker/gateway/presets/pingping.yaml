description: PingPing uptime monitoring
upstream: https://pingping.io/webapi
docs_url: https://pingping.io/docs/api/websites
auth_type: bearer
disjoint: true
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /monitors]}}
  - name: create_monitors
    description: Create monitors
    rules:
      - {match: {method: POST, path: /monitors}, examples: {match: [POST /monitors]}}
  - name: update_monitors
    description: Change monitors
    rules:
      - {match: {method: PUT, path: /monitors/*/}, examples: {match: [PUT /monitors/42]}}
  - name: delete_monitors
    description: Stop monitoring a site, and delete its monitor
    rules:
      - {match: {method: DELETE, path: /monitors/*/}, examples: {match: [DELETE /monitors/42]}}
  - name: manage_checks
    description: Change, enable and disable checks
    rules:
      - {match: {method: PUT, path: /checks/*/}, examples: {match: [PUT /checks/42]}}
      - {match: {method: POST, path: /checks/*/enable}, examples: {match: [POST /checks/42/enable]}}
      - {match: {method: POST, path: /checks/*/disable}, examples: {match: [POST /checks/42/disable]}}
