description: Gitea API
docs_url: https://docs.gitea.com/api/
auth_type: bearer
disjoint: true
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /repos/acme/site/issues]}}
      - {match: {method: POST, path: /repos/*/*/file-contents}, examples: {match: [POST /repos/acme/site/file-contents]}}
  - name: create_issues
    description: Open issues
    rules:
      - {match: {method: POST, path: /repos/*/*/issues}, examples: {match: [POST /repos/acme/site/issues]}}
  - name: update_issues
    description: Edit, close and lock issues
    rules:
      - {match: {method: PATCH, path: /repos/*/*/issues/*/}, examples: {match: [PATCH /repos/acme/site/issues/7]}}
      - {match: {method: POST, path: /repos/*/*/issues/*/deadline}, examples: {match: [POST /repos/acme/site/issues/7/deadline]}}
      - {match: {method: PUT, path: /repos/*/*/issues/*/lock}, examples: {match: [PUT /repos/acme/site/issues/7/lock]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/lock}, examples: {match: [DELETE /repos/acme/site/issues/7/lock]}}
  - name: create_comments
    description: Comment on issues and pull requests
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/*/comments}, examples: {match: [POST /repos/acme/site/issues/7/comments]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/comments/*/replies}, examples: {match: [POST /repos/acme/site/pulls/42/comments/7/replies]}}
  - name: manage_labels
    description: Define labels, and put them on issues and pull requests
    rules:
      - {match: {method: POST, path: /repos/*/*/labels}, examples: {match: [POST /repos/acme/site/labels]}}
      - {match: {method: PATCH, path: /repos/*/*/labels/*/}, examples: {match: [PATCH /repos/acme/site/labels/42]}}
      - {match: {method: DELETE, path: /repos/*/*/labels/*/}, examples: {match: [DELETE /repos/acme/site/labels/42]}}
      - {match: {method: POST, path: /orgs/*/labels}, examples: {match: [POST /orgs/acme/labels]}}
      - {match: {method: PATCH, path: /orgs/*/labels/*/}, examples: {match: [PATCH /orgs/acme/labels/42]}}
      - {match: {method: DELETE, path: /orgs/*/labels/*/}, examples: {match: [DELETE /orgs/acme/labels/42]}}
      - {match: {method: POST, path: /repos/*/*/issues/*/labels}, examples: {match: [POST /repos/acme/site/issues/7/labels]}}
      - {match: {method: PUT, path: /repos/*/*/issues/*/labels}, examples: {match: [PUT /repos/acme/site/issues/7/labels]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/labels}, examples: {match: [DELETE /repos/acme/site/issues/7/labels]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/labels/*/}, examples: {match: [DELETE /repos/acme/site/issues/7/labels/42]}}
  - name: create_pull_requests
    description: Open pull requests
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls}, examples: {match: [POST /repos/acme/site/pulls]}}
  - name: update_pull_requests
    description: Edit and close pull requests, and update their branches
    rules:
      - {match: {method: PATCH, path: /repos/*/*/pulls/*/}, examples: {match: [PATCH /repos/acme/site/pulls/7]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/update}, examples: {match: [POST /repos/acme/site/pulls/7/update]}}
  - name: merge_pull_requests
    description: Merge pull requests, and cancel a scheduled merge
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/merge}, examples: {match: [POST /repos/acme/site/pulls/7/merge]}}
      - {match: {method: DELETE, path: /repos/*/*/pulls/*/merge}, examples: {match: [DELETE /repos/acme/site/pulls/7/merge]}}
  - name: manage_reviews
    description: Ask for, write, dismiss and delete reviews, and resolve their comments
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/requested_reviewers}, examples: {match: [POST /repos/acme/site/pulls/7/requested_reviewers]}}
      - {match: {method: DELETE, path: /repos/*/*/pulls/*/requested_reviewers}, examples: {match: [DELETE /repos/acme/site/pulls/7/requested_reviewers]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/reviews}, examples: {match: [POST /repos/acme/site/pulls/7/reviews]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/reviews/*/}, examples: {match: [POST /repos/acme/site/pulls/7/reviews/42]}}
      - {match: {method: DELETE, path: /repos/*/*/pulls/*/reviews/*/}, examples: {match: [DELETE /repos/acme/site/pulls/7/reviews/42]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/reviews/*/dismissals}, examples: {match: [POST /repos/acme/site/pulls/7/reviews/42/dismissals]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/reviews/*/undismissals}, examples: {match: [POST /repos/acme/site/pulls/7/reviews/42/undismissals]}}
      - {match: {method: POST, path: /repos/*/*/pulls/comments/*/resolve}, examples: {match: [POST /repos/acme/site/pulls/comments/7/resolve]}}
      - {match: {method: POST, path: /repos/*/*/pulls/comments/*/unresolve}, examples: {match: [POST /repos/acme/site/pulls/comments/7/unresolve]}}
  - name: manage_releases
    description: Create, edit and delete releases and their assets
    rules:
      - {match: {method: POST, path: /repos/*/*/releases}, examples: {match: [POST /repos/acme/site/releases]}}
      - {match: {method: PATCH, path: /repos/*/*/releases/*/}, examples: {match: [PATCH /repos/acme/site/releases/42]}}
      - {match: {method: DELETE, path: /repos/*/*/releases/*/}, examples: {match: [DELETE /repos/acme/site/releases/42]}}
      - {match: {method: DELETE, path: /repos/*/*/releases/tags/*/}, examples: {match: [DELETE /repos/acme/site/releases/tags/v1.0.0]}}
      - {match: {method: POST, path: /repos/*/*/releases/*/assets}, examples: {match: [POST /repos/acme/site/releases/7/assets]}}
      - {match: {method: PATCH, path: /repos/*/*/releases/*/assets/*/}, examples: {match: [PATCH /repos/acme/site/releases/7/assets/42]}}
      - {match: {method: DELETE, path: /repos/*/*/releases/*/assets/*/}, examples: {match: [DELETE /repos/acme/site/releases/7/assets/42]}}
  - name: manage_files
    description: Commit new, changed and deleted files
    rules:
      - {match: {method: POST, path: /repos/*/*/contents}, examples: {match: [POST /repos/acme/site/contents]}}
      - {match: {method: POST, path: /repos/*/*/contents/**}, examples: {match: [POST /repos/acme/site/contents/docs/guide.md]}}
      - {match: {method: PUT, path: /repos/*/*/contents/**}, examples: {match: [PUT /repos/acme/site/contents/docs/guide.md]}}
      - {match: {method: DELETE, path: /repos/*/*/contents/**}, examples: {match: [DELETE /repos/acme/site/contents/docs/guide.md]}}
      - {match: {method: POST, path: /repos/*/*/diffpatch}, examples: {match: [POST /repos/acme/site/diffpatch]}}
  - name: manage_branches
    description: Create, move, rename and delete branches
    rules:
      - {match: {method: POST, path: /repos/*/*/branches}, examples: {match: [POST /repos/acme/site/branches]}}
      - {match: {method: PUT, path: /repos/*/*/branches/**}, examples: {match: [PUT /repos/acme/site/branches/feature/login]}}
      - {match: {method: PATCH, path: /repos/*/*/branches/**}, examples: {match: [PATCH /repos/acme/site/branches/feature/login]}}
      - {match: {method: DELETE, path: /repos/*/*/branches/**}, examples: {match: [DELETE /repos/acme/site/branches/feature/login]}}
  - name: manage_repos
    description: Create, fork, configure and delete repositories
    rules:
      - {match: {method: POST, path: /user/repos}, examples: {match: [POST /user/repos]}}
      - {match: {method: POST, path: /orgs/*/repos}, examples: {match: [POST /orgs/acme/repos]}}
      - {match: {method: POST, path: /repos/*/*/forks}, examples: {match: [POST /repos/acme/site/forks]}}
      - {match: {method: POST, path: /repos/*/*/generate}, examples: {match: [POST /repos/acme/site/generate]}}
      - {match: {method: PATCH, path: /repos/*/*/}, examples: {match: [PATCH /repos/acme/site]}}
      - {match: {method: DELETE, path: /repos/*/*/}, examples: {match: [DELETE /repos/acme/site]}}
      - {match: {method: PUT, path: /repos/*/*/topics}, examples: {match: [PUT /repos/acme/site/topics]}}
      - {match: {method: PUT, path: /repos/*/*/topics/*/}, examples: {match: [PUT /repos/acme/site/topics/go]}}
      - {match: {method: DELETE, path: /repos/*/*/topics/*/}, examples: {match: [DELETE /repos/acme/site/topics/go]}}
  - name: manage_milestones
    description: Create, edit and delete milestones
    rules:
      - {match: {method: POST, path: /repos/*/*/milestones}, examples: {match: [POST /repos/acme/site/milestones]}}
      - {match: {method: PATCH, path: /repos/*/*/milestones/*/}, examples: {match: [PATCH /repos/acme/site/milestones/42]}}
      - {match: {method: DELETE, path: /repos/*/*/milestones/*/}, examples: {match: [DELETE /repos/acme/site/milestones/42]}}
  - name: manage_webhooks
    description: Create, edit, test and delete webhooks
    rules:
      - {match: {method: POST, path: /repos/*/*/hooks}, examples: {match: [POST /repos/acme/site/hooks]}}
      - {match: {method: PATCH, path: /repos/*/*/hooks/*/}, examples: {match: [PATCH /repos/acme/site/hooks/42]}}
      - {match: {method: DELETE, path: /repos/*/*/hooks/*/}, examples: {match: [DELETE /repos/acme/site/hooks/42]}}
      - {match: {method: POST, path: /repos/*/*/hooks/*/tests}, examples: {match: [POST /repos/acme/site/hooks/42/tests]}}
      - {match: {method: POST, path: /orgs/*/hooks}, examples: {match: [POST /orgs/acme/hooks]}}
      - {match: {method: PATCH, path: /orgs/*/hooks/*/}, examples: {match: [PATCH /orgs/acme/hooks/42]}}
      - {match: {method: DELETE, path: /orgs/*/hooks/*/}, examples: {match: [DELETE /orgs/acme/hooks/42]}}
      - {match: {method: POST, path: /user/hooks}, examples: {match: [POST /user/hooks]}}
      - {match: {method: PATCH, path: /user/hooks/*/}, examples: {match: [PATCH /user/hooks/42]}}
      - {match: {method: DELETE, path: /user/hooks/*/}, examples: {match: [DELETE /user/hooks/42]}}
  - name: manage_organizations
    description: Create, edit and delete organizations and teams, and change their members
    rules:
      - {match: {method: POST, path: /orgs}, examples: {match: [POST /orgs]}}
      - {match: {method: PATCH, path: /orgs/*/}, examples: {match: [PATCH /orgs/acme]}}
      - {match: {method: DELETE, path: /orgs/*/}, examples: {match: [DELETE /orgs/acme]}}
      - {match: {method: DELETE, path: /orgs/*/members/*/}, examples: {match: [DELETE /orgs/acme/members/sam]}}
      - {match: {method: POST, path: /orgs/*/teams}, examples: {match: [POST /orgs/acme/teams]}}
      - {match: {method: PATCH, path: /teams/*/}, examples: {match: [PATCH /teams/42]}}
      - {match: {method: DELETE, path: /teams/*/}, examples: {match: [DELETE /teams/42]}}
      - {match: {method: PUT, path: /teams/*/members/*/}, examples: {match: [PUT /teams/42/members/sam]}}
      - {match: {method: DELETE, path: /teams/*/members/*/}, examples: {match: [DELETE /teams/42/members/sam]}}
