description: Google Calendar API
upstream: https://www.googleapis.com/calendar/v3
docs_url: https://developers.google.com/workspace/calendar/api/v3/reference
auth_type: bearer
disjoint: true
capabilities:
  - name: read_data
    description: Read all that the credential can see
    rules:
      - {match: {method: GET, path: /*}, examples: {match: [GET /calendars/primary/events]}}
  - name: read_free_busy
    description: Ask when calendars are busy
    rules:
      - {match: {method: POST, path: /freeBusy}, examples: {match: [POST /freeBusy]}}
  - name: create_events
    description: Put events in a calendar
    rules:
      - {match: {method: POST, path: /calendars/*/events}, examples: {match: [POST /calendars/primary/events]}}
  - name: import_events
    description: Import events, or create them from a line of text
    rules:
      - {match: {method: POST, path: /calendars/*/events/quickAdd}, examples: {match: [POST /calendars/primary/events/quickAdd]}}
      - {match: {method: POST, path: /calendars/*/events/import}, examples: {match: [POST /calendars/primary/events/import]}}
  - name: update_events
    description: Change events
    rules:
      - {match: {method: PUT, path: /calendars/*/events/*/}, examples: {match: [PUT /calendars/primary/events/42]}}
      - {match: {method: PATCH, path: /calendars/*/events/*/}, examples: {match: [PATCH /calendars/primary/events/42]}}
  - name: move_events
    description: Move events to another calendar
    rules:
      - {match: {method: POST, path: /calendars/*/events/*/move}, examples: {match: [POST /calendars/primary/events/42/move]}}
  - name: delete_events
    description: Delete events
    rules:
      - {match: {method: DELETE, path: /calendars/*/events/*/}, examples: {match: [DELETE /calendars/primary/events/42]}}
