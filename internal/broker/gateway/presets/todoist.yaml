description: Todoist API
upstream: https://api.todoist.com/api/v1
docs_url: https://developer.todoist.com/api/v1/
auth_type: bearer
disjoint: true
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /tasks]}}
  - name: create_tasks
    description: Create tasks
    rules:
      - {match: {method: POST, path: /tasks}, examples: {match: [POST /tasks]}}
  - name: quick_add_tasks
    description: Create tasks from a line of text
    rules:
      - {match: {method: POST, path: /tasks/quick}, examples: {match: [POST /tasks/quick]}}
  - name: close_tasks
    description: Mark tasks as done
    rules:
      - {match: {method: POST, path: /tasks/*/close}, examples: {match: [POST /tasks/42/close]}}
  - name: reopen_tasks
    description: Reopen completed tasks
    rules:
      - {match: {method: POST, path: /tasks/*/reopen}, examples: {match: [POST /tasks/42/reopen]}}
  - name: update_tasks
    description: Change and move tasks
    rules:
      - {match: {method: POST, path: /tasks/*/}, examples: {match: [POST /tasks/42]}}
      - {match: {method: POST, path: /tasks/*/move}, examples: {match: [POST /tasks/42/move]}}
  - name: delete_tasks
    description: Delete tasks
    rules:
      - {match: {method: DELETE, path: /tasks/*/}, examples: {match: [DELETE /tasks/42]}}
  - name: manage_projects
    description: Create, change, move, archive and delete projects
    rules:
      - {match: {method: POST, path: /projects}, examples: {match: [POST /projects]}}
      - {match: {method: POST, path: /projects/*/}, examples: {match: [POST /projects/42, POST /projects/move_to_workspace]}}
      - {match: {method: DELETE, path: /projects/*/}, examples: {match: [DELETE /projects/42]}}
      - {match: {method: POST, path: /projects/*/archive}, examples: {match: [POST /projects/42/archive]}}
      - {match: {method: POST, path: /projects/*/unarchive}, examples: {match: [POST /projects/42/unarchive]}}
