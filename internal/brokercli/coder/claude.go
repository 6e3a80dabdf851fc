package coder

import (
	"context"
	"os/exec"
	"strconv"
	"strings"

	"wardgate/internal/api"
)

// claudeSession names the shell session. Claude Code speaks a revision of MCP that has no sessions of its own.
const claudeSession = "WARDGATE_SESSION"

func claudeServers(url string) object {
	return object{"mcpServers": object{serverName: object{
		"type": "http",
		"url":  url,
		"headers": object{
			"Authorization":   "Bearer ${" + KeyVariable + "}",
			api.SessionHeader: "${" + claudeSession + ":-}",
		},
	}}}
}

// claudeFlags joins each value to its flag, since a flag that takes a list would also take the prompt.
// Hooks are off because they run outside the sandbox, and often start a script that the agent can edit.
func claudeFlags(servers string) []string {
	return []string{
		"--mcp-config=" + servers,
		"--tools=",
		"--allowedTools=mcp__" + serverName,
		"--settings=" + compact(object{"disableAllHooks": true}),
		"--strict-mcp-config",
	}
}

func claudeTimeout() string {
	return "MCP_TOOL_TIMEOUT=" + strconv.FormatInt(callTimeout.Milliseconds(), 10)
}

func configureClaude(_ context.Context, cmd *exec.Cmd, target Target) error {
	cmd.Args = append(cmd.Args, claudeFlags(compact(claudeServers(target.URL)))...)
	cmd.Env = append(cmd.Env, claudeTimeout())
	return nil
}

func describeClaude(url string) (settings, howTo string) {
	flags := claudeFlags("wardgate.json")
	for i, flag := range flags {
		if strings.Contains(flag, "{") {
			flags[i] = "'" + flag + "'"
		}
	}
	return indented(claudeServers(url)), "Save this as wardgate.json, where the agent cannot write. These flags turn " +
		"the client's own tools off:\n  " + claudeSession + "=$$ " + claudeTimeout() + " claude " + strings.Join(flags, " ")
}
