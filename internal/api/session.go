package api

// SessionHeader names the shell session of an MCP client whose protocol has no session of its own.
const SessionHeader = "Wardgate-Session"
