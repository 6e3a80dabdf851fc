description: A mailbox, over IMAP
adapter: imap
auth_type: plain
capabilities:
  - name: list_folders
    description: List the folders
    rules:
      - {match: {method: GET, path: /folders}, examples: {match: [GET /folders]}}
  - name: read_inbox
    description: List and read the messages of the inbox, and of no folder below it
    rules:
      - {match: {method: GET, path: /folders/INBOX}, examples: {match: [GET /folders/INBOX]}}
      - {match: {method: GET, path: /folders/Inbox}, examples: {match: [GET /folders/Inbox]}}
      - {match: {method: GET, path: /folders/inbox}, examples: {match: [GET /folders/inbox]}}
      - {match: {method: GET, path: /folders/INBOX/messages/*}, examples: {match: [GET /folders/INBOX/messages/7]}}
      - {match: {method: GET, path: /folders/Inbox/messages/*}, examples: {match: [GET /folders/Inbox/messages/7]}}
      - {match: {method: GET, path: /folders/inbox/messages/*}, examples: {match: [GET /folders/inbox/messages/7]}}
  - name: read_all_folders
    description: List the folders, and list and read the messages of each
    rules:
      - {match: {method: GET, path: /folders/*}, examples: {match: [GET /folders, GET /folders/Work/Orders/messages/7]}}
  - name: mark_read
    description: Mark a message as read
    rules:
      - match: {method: POST, path: /folders/**/messages/*/mark-read}
        examples: {match: [POST /folders/Work/Orders/messages/7/mark-read]}
  - name: move_messages
    description: Move a message from any folder to any other
    rules:
      - match: {method: POST, path: /folders/**/messages/*/move}
        examples: {match: [POST /folders/Work/Orders/messages/7/move]}
