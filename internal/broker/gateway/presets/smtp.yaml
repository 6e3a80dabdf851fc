description: Outgoing mail, over SMTP
adapter: smtp
auth_type: plain
capabilities:
  - name: send_email
    description: Send a message
    rules:
      - {match: {method: POST, path: /send}, examples: {match: [POST /send]}}
