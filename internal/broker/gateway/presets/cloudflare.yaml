description: Cloudflare API
upstream: https://api.cloudflare.com/client/v4
docs_url: https://developers.cloudflare.com/api/
auth_type: bearer
disjoint: true
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /zones]}}
  - name: manage_dns
    description: Create, change and delete DNS records
    rules:
      - {match: {method: POST, path: /zones/*/dns_records}, examples: {match: [POST /zones/023e105f/dns_records]}}
      - {match: {method: PUT, path: /zones/*/dns_records/*/}, examples: {match: [PUT /zones/023e105f/dns_records/42]}}
      - {match: {method: PATCH, path: /zones/*/dns_records/*/}, examples: {match: [PATCH /zones/023e105f/dns_records/42]}}
      - {match: {method: DELETE, path: /zones/*/dns_records/*/}, examples: {match: [DELETE /zones/023e105f/dns_records/42]}}
  - name: import_dns
    description: Import, scan for and change DNS records in bulk
    rules:
      - {match: {method: POST, path: /zones/*/dns_records/batch}, examples: {match: [POST /zones/023e105f/dns_records/batch]}}
      - {match: {method: POST, path: /zones/*/dns_records/import}, examples: {match: [POST /zones/023e105f/dns_records/import]}}
      - {match: {method: POST, path: /zones/*/dns_records/scan}, examples: {match: [POST /zones/023e105f/dns_records/scan]}}
      - {match: {method: POST, path: /zones/*/dns_records/scan/trigger}, examples: {match: [POST /zones/023e105f/dns_records/scan/trigger]}}
      - {match: {method: POST, path: /zones/*/dns_records/scan/review}, examples: {match: [POST /zones/023e105f/dns_records/scan/review]}}
  - name: purge_cache
    description: Purge a zone's cache
    rules:
      - {match: {method: POST, path: /zones/*/purge_cache}, examples: {match: [POST /zones/023e105f/purge_cache]}}
  - name: manage_page_rules
    description: Create, change and delete page rules
    rules:
      - {match: {method: POST, path: /zones/*/pagerules}, examples: {match: [POST /zones/023e105f/pagerules]}}
      - {match: {method: PATCH, path: /zones/*/pagerules/*/}, examples: {match: [PATCH /zones/023e105f/pagerules/42]}}
      - {match: {method: DELETE, path: /zones/*/pagerules/*/}, examples: {match: [DELETE /zones/023e105f/pagerules/42]}}
  - name: replace_page_rules
    description: Replace a page rule whole
    rules:
      - {match: {method: PUT, path: /zones/*/pagerules/*/}, examples: {match: [PUT /zones/023e105f/pagerules/42]}}
