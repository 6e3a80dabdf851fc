description: Postmark email API
upstream: https://api.postmarkapp.com
docs_url: https://postmarkapp.com/developer
auth_type: header
auth_header: X-Postmark-Server-Token
disjoint: true
capabilities:
  - name: read_data
    description: Read messages, bounces, templates and statistics, but not the server's settings, which list its tokens
    rules:
      - {match: {method: GET, path: /messages/*}, examples: {match: [GET /messages/outbound]}}
      - {match: {method: GET, path: /bounces/*}, examples: {match: [GET /bounces]}}
      - {match: {method: GET, path: /deliverystats}, examples: {match: [GET /deliverystats]}}
      - {match: {method: GET, path: /deliveryStats}, examples: {match: [GET /deliveryStats]}}
      - {match: {method: GET, path: /email/bulk/*/}, examples: {match: [GET /email/bulk/42]}}
      - {match: {method: GET, path: /templates/*}, examples: {match: [GET /templates]}}
      - {match: {method: GET, path: /stats/*}, examples: {match: [GET /stats/outbound]}}
      - {match: {method: GET, path: /message-streams/*}, examples: {match: [GET /message-streams]}}
      - {match: {method: GET, path: /triggers/*}, examples: {match: [GET /triggers/inboundrules]}}
  - name: send_email
    description: Send one email
    rules:
      - {match: {method: POST, path: /email}, examples: {match: [POST /email]}}
  - name: send_batch
    description: Send a batch of emails
    rules:
      - {match: {method: POST, path: /email/batch}, examples: {match: [POST /email/batch]}}
  - name: send_templates
    description: Send emails made from templates, singly or in a batch
    rules:
      - {match: {method: POST, path: /email/withTemplate}, examples: {match: [POST /email/withTemplate]}}
      - {match: {method: POST, path: /email/batchWithTemplates}, examples: {match: [POST /email/batchWithTemplates]}}
