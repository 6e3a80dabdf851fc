description: Plausible Analytics
upstream: https://plausible.io/api/v1
docs_url: https://plausible.io/docs/stats-api
auth_type: bearer
path_upstreams:
  /event: https://plausible.io/api
  /v2/query: https://plausible.io/api
disjoint: true
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /stats/aggregate]}}
  - name: query_stats
    description: Query statistics through version 2 of the API
    rules:
      - {match: {method: POST, path: /v2/query}, examples: {match: [POST /v2/query]}}
  - name: send_events
    description: Record page views and custom events
    rules:
      - {match: {method: POST, path: /event}, examples: {match: [POST /event]}}
