description: Gitea API
docs_url: https://docs.gitea.com/api/
auth_type: bearer
disjoint: true
commands:
  reads: read_data
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /repos/acme/site/issues]}}
  - name: read_many_files
    description: Read several files in one POST
    rules:
      - {match: {method: POST, path: /repos/*/*/file-contents}, examples: {match: [POST /repos/acme/site/file-contents]}}
  - name: create_issues
    description: Open issues
    rules:
      - {match: {method: POST, path: /repos/*/*/issues}, examples: {match: [POST /repos/acme/site/issues]}}
  - name: update_issues
    description: Edit and close issues
    rules:
      - {match: {method: PATCH, path: /repos/*/*/issues/*/}, examples: {match: [PATCH /repos/acme/site/issues/7]}}
  - name: moderate_issues
    description: Lock issues, and set their deadlines
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/*/deadline}, examples: {match: [POST /repos/acme/site/issues/7/deadline]}}
      - {match: {method: PUT, path: /repos/*/*/issues/*/lock}, examples: {match: [PUT /repos/acme/site/issues/7/lock]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/lock}, examples: {match: [DELETE /repos/acme/site/issues/7/lock]}}
  - name: create_comments
    description: Comment on issues and pull requests
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/*/comments}, examples: {match: [POST /repos/acme/site/issues/7/comments]}}
  - name: reply_to_reviews
    description: Reply to the comments of a review
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/comments/*/replies}, examples: {match: [POST /repos/acme/site/pulls/42/comments/7/replies]}}
  - name: manage_labels
    description: Put labels on issues and pull requests, and take them off
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/*/labels}, examples: {match: [POST /repos/acme/site/issues/7/labels]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/labels/*/}, examples: {match: [DELETE /repos/acme/site/issues/7/labels/42]}}
  - name: define_labels
    description: Create, edit and delete labels
    rules:
      - {match: {method: POST, path: /repos/*/*/labels}, examples: {match: [POST /repos/acme/site/labels]}}
      - {match: {method: PATCH, path: /repos/*/*/labels/*/}, examples: {match: [PATCH /repos/acme/site/labels/42]}}
      - {match: {method: DELETE, path: /repos/*/*/labels/*/}, examples: {match: [DELETE /repos/acme/site/labels/42]}}
      - {match: {method: POST, path: /orgs/*/labels}, examples: {match: [POST /orgs/acme/labels]}}
      - {match: {method: PATCH, path: /orgs/*/labels/*/}, examples: {match: [PATCH /orgs/acme/labels/42]}}
      - {match: {method: DELETE, path: /orgs/*/labels/*/}, examples: {match: [DELETE /orgs/acme/labels/42]}}
  - name: replace_labels
    description: Replace or clear all of an issue's labels
    rules:
      - {match: {method: PUT, path: /repos/*/*/issues/*/labels}, examples: {match: [PUT /repos/acme/site/issues/7/labels]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/labels}, examples: {match: [DELETE /repos/acme/site/issues/7/labels]}}
  - name: create_pull_requests
    description: Open pull requests
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls}, examples: {match: [POST /repos/acme/site/pulls]}}
  - name: update_pull_requests
    description: Edit and close pull requests
    rules:
      - {match: {method: PATCH, path: /repos/*/*/pulls/*/}, examples: {match: [PATCH /repos/acme/site/pulls/7]}}
  - name: update_pull_branches
    description: Bring a pull request's branch up to date
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/update}, examples: {match: [POST /repos/acme/site/pulls/7/update]}}
  - name: merge_pull_requests
    description: Merge a pull request into its base branch
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/merge}, examples: {match: [POST /repos/acme/site/pulls/7/merge]}}
  - name: cancel_merges
    description: Cancel a scheduled merge
    rules:
      - {match: {method: DELETE, path: /repos/*/*/pulls/*/merge}, examples: {match: [DELETE /repos/acme/site/pulls/7/merge]}}
  - name: manage_reviews
    description: Write and dismiss reviews
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/reviews}, examples: {match: [POST /repos/acme/site/pulls/7/reviews]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/reviews/*/dismissals}, examples: {match: [POST /repos/acme/site/pulls/7/reviews/42/dismissals]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/reviews/*/undismissals}, examples: {match: [POST /repos/acme/site/pulls/7/reviews/42/undismissals]}}
  - name: request_reviews
    description: Ask for reviews, and withdraw the request
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/requested_reviewers}, examples: {match: [POST /repos/acme/site/pulls/7/requested_reviewers]}}
      - {match: {method: DELETE, path: /repos/*/*/pulls/*/requested_reviewers}, examples: {match: [DELETE /repos/acme/site/pulls/7/requested_reviewers]}}
  - name: edit_reviews
    description: Submit and delete reviews, and resolve their comments
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/reviews/*/}, examples: {match: [POST /repos/acme/site/pulls/7/reviews/42]}}
      - {match: {method: DELETE, path: /repos/*/*/pulls/*/reviews/*/}, examples: {match: [DELETE /repos/acme/site/pulls/7/reviews/42]}}
      - {match: {method: POST, path: /repos/*/*/pulls/comments/*/resolve}, examples: {match: [POST /repos/acme/site/pulls/comments/7/resolve]}}
      - {match: {method: POST, path: /repos/*/*/pulls/comments/*/unresolve}, examples: {match: [POST /repos/acme/site/pulls/comments/7/unresolve]}}
  - name: manage_releases
    description: Publish, edit and delete releases
    rules:
      - {match: {method: POST, path: /repos/*/*/releases}, examples: {match: [POST /repos/acme/site/releases]}}
      - {match: {method: PATCH, path: /repos/*/*/releases/*/}, examples: {match: [PATCH /repos/acme/site/releases/42]}}
      - {match: {method: DELETE, path: /repos/*/*/releases/*/}, examples: {match: [DELETE /repos/acme/site/releases/42]}}
  - name: manage_release_assets
    description: Upload, edit and delete assets, and delete a release by its tag
    rules:
      - {match: {method: DELETE, path: /repos/*/*/releases/tags/*/}, examples: {match: [DELETE /repos/acme/site/releases/tags/v1.0.0]}}
      - {match: {method: POST, path: /repos/*/*/releases/*/assets}, examples: {match: [POST /repos/acme/site/releases/7/assets]}}
      - {match: {method: PATCH, path: /repos/*/*/releases/*/assets/*/}, examples: {match: [PATCH /repos/acme/site/releases/7/assets/42]}}
      - {match: {method: DELETE, path: /repos/*/*/releases/*/assets/*/}, examples: {match: [DELETE /repos/acme/site/releases/7/assets/42]}}
  - name: manage_files
    description: Commit new, changed and deleted files
    rules:
      - {match: {method: POST, path: /repos/*/*/contents/**}, examples: {match: [POST /repos/acme/site/contents/docs/guide.md]}}
      - {match: {method: PUT, path: /repos/*/*/contents/**}, examples: {match: [PUT /repos/acme/site/contents/docs/guide.md]}}
      - {match: {method: DELETE, path: /repos/*/*/contents/**}, examples: {match: [DELETE /repos/acme/site/contents/docs/guide.md]}}
  - name: commit_patches
    description: Commit a patch, or several files at once
    rules:
      - {match: {method: POST, path: /repos/*/*/contents}, examples: {match: [POST /repos/acme/site/contents]}}
      - {match: {method: POST, path: /repos/*/*/diffpatch}, examples: {match: [POST /repos/acme/site/diffpatch]}}
  - name: manage_branches
    description: Make new branches, and delete branches
    rules:
      - {match: {method: POST, path: /repos/*/*/branches}, examples: {match: [POST /repos/acme/site/branches]}}
      - {match: {method: DELETE, path: /repos/*/*/branches/**}, examples: {match: [DELETE /repos/acme/site/branches/feature/login]}}
  - name: move_branches
    description: Move and rename branches
    rules:
      - {match: {method: PUT, path: /repos/*/*/branches/**}, examples: {match: [PUT /repos/acme/site/branches/feature/login]}}
      - {match: {method: PATCH, path: /repos/*/*/branches/**}, examples: {match: [PATCH /repos/acme/site/branches/feature/login]}}
  - name: manage_repos
    description: Make new repositories
    rules:
      - {match: {method: POST, path: /user/repos}, examples: {match: [POST /user/repos]}}
      - {match: {method: POST, path: /orgs/*/repos}, examples: {match: [POST /orgs/acme/repos]}}
  - name: fork_repos
    description: Fork repositories, and make them from templates
    rules:
      - {match: {method: POST, path: /repos/*/*/forks}, examples: {match: [POST /repos/acme/site/forks]}}
      - {match: {method: POST, path: /repos/*/*/generate}, examples: {match: [POST /repos/acme/site/generate]}}
  - name: configure_repos
    description: Change a repository's settings, visibility and topics
    rules:
      - {match: {method: PATCH, path: /repos/*/*/}, examples: {match: [PATCH /repos/acme/site]}}
      - {match: {method: PUT, path: /repos/*/*/topics}, examples: {match: [PUT /repos/acme/site/topics]}}
      - {match: {method: PUT, path: /repos/*/*/topics/*/}, examples: {match: [PUT /repos/acme/site/topics/go]}}
      - {match: {method: DELETE, path: /repos/*/*/topics/*/}, examples: {match: [DELETE /repos/acme/site/topics/go]}}
  - name: delete_repos
    description: Delete repositories
    rules:
      - {match: {method: DELETE, path: /repos/*/*/}, examples: {match: [DELETE /repos/acme/site]}}
  - name: manage_milestones
    description: Create, edit and delete milestones
    rules:
      - {match: {method: POST, path: /repos/*/*/milestones}, examples: {match: [POST /repos/acme/site/milestones]}}
      - {match: {method: PATCH, path: /repos/*/*/milestones/*/}, examples: {match: [PATCH /repos/acme/site/milestones/42]}}
      - {match: {method: DELETE, path: /repos/*/*/milestones/*/}, examples: {match: [DELETE /repos/acme/site/milestones/42]}}
  - name: manage_webhooks
    description: Create, edit and delete a repository's webhooks
    rules:
      - {match: {method: POST, path: /repos/*/*/hooks}, examples: {match: [POST /repos/acme/site/hooks]}}
      - {match: {method: PATCH, path: /repos/*/*/hooks/*/}, examples: {match: [PATCH /repos/acme/site/hooks/42]}}
      - {match: {method: DELETE, path: /repos/*/*/hooks/*/}, examples: {match: [DELETE /repos/acme/site/hooks/42]}}
  - name: test_webhooks
    description: Send a test event to a repository's webhook
    rules:
      - {match: {method: POST, path: /repos/*/*/hooks/*/tests}, examples: {match: [POST /repos/acme/site/hooks/42/tests]}}
  - name: manage_account_webhooks
    description: Create, edit and delete the webhooks of users and organizations
    rules:
      - {match: {method: POST, path: /orgs/*/hooks}, examples: {match: [POST /orgs/acme/hooks]}}
      - {match: {method: PATCH, path: /orgs/*/hooks/*/}, examples: {match: [PATCH /orgs/acme/hooks/42]}}
      - {match: {method: DELETE, path: /orgs/*/hooks/*/}, examples: {match: [DELETE /orgs/acme/hooks/42]}}
      - {match: {method: POST, path: /user/hooks}, examples: {match: [POST /user/hooks]}}
      - {match: {method: PATCH, path: /user/hooks/*/}, examples: {match: [PATCH /user/hooks/42]}}
      - {match: {method: DELETE, path: /user/hooks/*/}, examples: {match: [DELETE /user/hooks/42]}}
  - name: manage_organizations
    description: Create and edit organizations and teams, and change a team's members
    rules:
      - {match: {method: POST, path: /orgs}, examples: {match: [POST /orgs]}}
      - {match: {method: PATCH, path: /orgs/*/}, examples: {match: [PATCH /orgs/acme]}}
      - {match: {method: POST, path: /orgs/*/teams}, examples: {match: [POST /orgs/acme/teams]}}
      - {match: {method: PATCH, path: /teams/*/}, examples: {match: [PATCH /teams/42]}}
      - {match: {method: PUT, path: /teams/*/members/*/}, examples: {match: [PUT /teams/42/members/sam]}}
      - {match: {method: DELETE, path: /teams/*/members/*/}, examples: {match: [DELETE /teams/42/members/sam]}}
  - name: remove_members
    description: Remove members from organizations
    rules:
      - {match: {method: DELETE, path: /orgs/*/members/*/}, examples: {match: [DELETE /orgs/acme/members/sam]}}
  - name: delete_organizations
    description: Delete organizations and teams
    rules:
      - {match: {method: DELETE, path: /orgs/*/}, examples: {match: [DELETE /orgs/acme]}}
      - {match: {method: DELETE, path: /teams/*/}, examples: {match: [DELETE /teams/42]}}
