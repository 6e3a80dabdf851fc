description: Repositories, issues and pull requests on GitHub
upstream: https://api.github.com
docs_url: https://docs.github.com/en/rest
auth_type: bearer
disjoint: true
commands:
  git_upstream: https://github.com
  git_user: x-access-token
  variables: [GH_TOKEN, GITHUB_TOKEN, GH_ENTERPRISE_TOKEN]
  reads: read_data
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /repos/acme/site/issues]}}
  - name: create_issues
    description: Open issues
    rules:
      - {match: {method: POST, path: /repos/*/*/issues}, examples: {match: [POST /repos/acme/site/issues]}}
  - name: update_issues
    description: Edit and close issues
    rules:
      - {match: {method: PATCH, path: /repos/*/*/issues/*/}, examples: {match: [PATCH /repos/acme/site/issues/7]}}
  - name: moderate_issues
    description: Assign and lock issues
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/*/assignees}, examples: {match: [POST /repos/acme/site/issues/7/assignees]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/assignees}, examples: {match: [DELETE /repos/acme/site/issues/7/assignees]}}
      - {match: {method: PUT, path: /repos/*/*/issues/*/lock}, examples: {match: [PUT /repos/acme/site/issues/7/lock]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/lock}, examples: {match: [DELETE /repos/acme/site/issues/7/lock]}}
  - name: create_comments
    description: Comment on issues and pull requests
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/*/comments}, examples: {match: [POST /repos/acme/site/issues/7/comments]}}
      - {match: {method: POST, path: /repos/*/*/pulls/*/comments}, examples: {match: [POST /repos/acme/site/pulls/7/comments]}}
  - name: reply_to_reviews
    description: Reply to the comments of a review
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/comments/*/replies}, examples: {match: [POST /repos/acme/site/pulls/7/comments/42/replies]}}
  - name: comment_on_commits
    description: Comment on commits
    rules:
      - {match: {method: POST, path: /repos/*/*/commits/*/comments}, examples: {match: [POST /repos/acme/site/commits/9fceb02/comments]}}
  - name: manage_labels
    description: Put labels on issues and pull requests, and take them off
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/*/labels}, examples: {match: [POST /repos/acme/site/issues/7/labels]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/labels/*/}, examples: {match: [DELETE /repos/acme/site/issues/7/labels/bug]}}
  - name: define_labels
    description: Create, edit and delete labels
    rules:
      - {match: {method: POST, path: /repos/*/*/labels}, examples: {match: [POST /repos/acme/site/labels]}}
      - {match: {method: PATCH, path: /repos/*/*/labels/*/}, examples: {match: [PATCH /repos/acme/site/labels/bug]}}
      - {match: {method: DELETE, path: /repos/*/*/labels/*/}, examples: {match: [DELETE /repos/acme/site/labels/bug]}}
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
  - name: request_reviews
    description: Ask for reviews, and withdraw the request
    rules:
      - {match: {method: POST, path: /repos/*/*/pulls/*/requested_reviewers}, examples: {match: [POST /repos/acme/site/pulls/7/requested_reviewers]}}
      - {match: {method: DELETE, path: /repos/*/*/pulls/*/requested_reviewers}, examples: {match: [DELETE /repos/acme/site/pulls/7/requested_reviewers]}}
  - name: update_pull_branches
    description: Bring a pull request's branch up to date
    rules:
      - {match: {method: PUT, path: /repos/*/*/pulls/*/update-branch}, examples: {match: [PUT /repos/acme/site/pulls/7/update-branch]}}
  - name: merge_pull_requests
    description: Merge a pull request into its base branch
    rules:
      - {match: {method: PUT, path: /repos/*/*/pulls/*/merge}, examples: {match: [PUT /repos/acme/site/pulls/7/merge]}}
  - name: manage_releases
    description: Publish, edit and delete releases
    rules:
      - {match: {method: POST, path: /repos/*/*/releases}, examples: {match: [POST /repos/acme/site/releases]}}
      - {match: {method: PATCH, path: /repos/*/*/releases/*/}, examples: {match: [PATCH /repos/acme/site/releases/42]}}
      - {match: {method: DELETE, path: /repos/*/*/releases/*/}, examples: {match: [DELETE /repos/acme/site/releases/42]}}
  - name: generate_release_notes
    description: Have the text of a release drafted
    rules:
      - {match: {method: POST, path: /repos/*/*/releases/generate-notes}, examples: {match: [POST /repos/acme/site/releases/generate-notes]}}
  - name: manage_release_assets
    description: Edit and delete the assets of releases
    rules:
      - {match: {method: PATCH, path: /repos/*/*/releases/assets/*/}, examples: {match: [PATCH /repos/acme/site/releases/assets/42]}}
      - {match: {method: DELETE, path: /repos/*/*/releases/assets/*/}, examples: {match: [DELETE /repos/acme/site/releases/assets/42]}}
  - name: manage_files
    description: Commit new, changed and deleted files
    rules:
      - {match: {method: PUT, path: /repos/*/*/contents/**}, examples: {match: [PUT /repos/acme/site/contents/docs/guide.md]}}
      - {match: {method: DELETE, path: /repos/*/*/contents/**}, examples: {match: [DELETE /repos/acme/site/contents/docs/guide.md]}}
  - name: manage_branches
    description: Create refs, and delete branches
    rules:
      - {match: {method: POST, path: /repos/*/*/git/refs}, examples: {match: [POST /repos/acme/site/git/refs]}}
      - {match: {method: DELETE, path: /repos/*/*/git/refs/heads/**}, examples: {match: [DELETE /repos/acme/site/git/refs/heads/feature/login]}}
  - name: move_branches
    description: Move and rename branches
    rules:
      - {match: {method: PATCH, path: /repos/*/*/git/refs/heads/**}, examples: {match: [PATCH /repos/acme/site/git/refs/heads/feature/login]}}
      - {match: {method: POST, path: /repos/*/*/branches/*/rename}, examples: {match: [POST /repos/acme/site/branches/draft/rename]}}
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
  - name: delete_repos
    description: Delete repositories
    rules:
      - {match: {method: DELETE, path: /repos/*/*/}, examples: {match: [DELETE /repos/acme/site]}}
  - name: manage_gists
    description: Write, edit and delete gists
    rules:
      - {match: {method: POST, path: /gists}, examples: {match: [POST /gists]}}
      - {match: {method: PATCH, path: /gists/*/}, examples: {match: [PATCH /gists/42]}}
      - {match: {method: DELETE, path: /gists/*/}, examples: {match: [DELETE /gists/42]}}
  - name: fork_gists
    description: Fork gists
    rules:
      - {match: {method: POST, path: /gists/*/forks}, examples: {match: [POST /gists/42/forks]}}
  - name: manage_reactions
    description: Add and remove reactions on issues
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/*/reactions}, examples: {match: [POST /repos/acme/site/issues/7/reactions]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/*/reactions/*/}, examples: {match: [DELETE /repos/acme/site/issues/7/reactions/42]}}
  - name: react_to_comments
    description: Add and remove reactions on comments and releases
    rules:
      - {match: {method: POST, path: /repos/*/*/issues/comments/*/reactions}, examples: {match: [POST /repos/acme/site/issues/comments/7/reactions]}}
      - {match: {method: DELETE, path: /repos/*/*/issues/comments/*/reactions/*/}, examples: {match: [DELETE /repos/acme/site/issues/comments/7/reactions/42]}}
      - {match: {method: POST, path: /repos/*/*/pulls/comments/*/reactions}, examples: {match: [POST /repos/acme/site/pulls/comments/7/reactions]}}
      - {match: {method: DELETE, path: /repos/*/*/pulls/comments/*/reactions/*/}, examples: {match: [DELETE /repos/acme/site/pulls/comments/7/reactions/42]}}
      - {match: {method: POST, path: /repos/*/*/comments/*/reactions}, examples: {match: [POST /repos/acme/site/comments/7/reactions]}}
      - {match: {method: DELETE, path: /repos/*/*/comments/*/reactions/*/}, examples: {match: [DELETE /repos/acme/site/comments/7/reactions/42]}}
      - {match: {method: POST, path: /repos/*/*/releases/*/reactions}, examples: {match: [POST /repos/acme/site/releases/7/reactions]}}
      - {match: {method: DELETE, path: /repos/*/*/releases/*/reactions/*/}, examples: {match: [DELETE /repos/acme/site/releases/7/reactions/42]}}
