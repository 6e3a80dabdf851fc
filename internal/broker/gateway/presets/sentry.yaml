description: Sentry API
upstream: https://sentry.io/api/0
docs_url: https://docs.sentry.io/api/
auth_type: bearer
disjoint: true
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /organizations/acme/issues/]}}
  - name: resolve_issues
    description: Resolve, ignore, assign and otherwise change one issue
    rules:
      - {match: {method: PUT, path: /issues/*/}, examples: {match: [PUT /issues/42/]}}
  - name: triage_issues
    description: Change an organization's or a project's issues, singly or in bulk
    rules:
      - {match: {method: PUT, path: /organizations/*/issues/*/}, examples: {match: [PUT /organizations/acme/issues/42/]}}
      - {match: {method: PUT, path: /organizations/*/issues/}, examples: {match: [PUT /organizations/acme/issues/]}}
      - {match: {method: PUT, path: /projects/*/*/issues/}, examples: {match: [PUT /projects/acme/web/issues/]}}
  - name: manage_projects
    description: Change a project's settings
    rules:
      - {match: {method: PUT, path: /projects/*/*/}, examples: {match: [PUT /projects/acme/web/]}}
      - {match: {method: PUT, path: /projects/*/*/environments/}, examples: {match: [PUT /projects/acme/web/environments/]}}
      - {match: {method: PUT, path: /projects/*/*/environments/*/}, examples: {match: [PUT /projects/acme/web/environments/staging/]}}
      - {match: {method: PUT, path: /projects/*/*/filters/*/}, examples: {match: [PUT /projects/acme/web/filters/localhost/]}}
      - {match: {method: PUT, path: /projects/*/*/ownership/}, examples: {match: [PUT /projects/acme/web/ownership/]}}
  - name: create_projects
    description: Create projects
    rules:
      - {match: {method: POST, path: /teams/*/*/projects/}, examples: {match: [POST /teams/acme/backend/projects/]}}
      - {match: {method: POST, path: /organizations/*/projects/}, examples: {match: [POST /organizations/acme/projects/]}}
  - name: delete_projects
    description: Delete projects
    rules:
      - {match: {method: DELETE, path: /projects/*/*/}, examples: {match: [DELETE /projects/acme/web/]}}
