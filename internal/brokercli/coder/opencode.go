package coder

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// opencodeSettings puts the permissions on an agent of our own. The last rule that matches decides, and merged into
// the user's rules ours could come before one that allows the shell. Formatters and language servers run the
// project's code outside the sandbox.
func opencodeSettings(url string) object {
	permission := object{"*": "deny", serverName + "_*": "allow"} // encoded in this order
	return object{
		"permission":    permission,
		"default_agent": serverName,
		"agent": object{
			serverName: object{"mode": "primary", "description": "Works through Wardgate.", "permission": permission},
			"build":    object{"disable": true},
			"plan":     object{"disable": true},
		},
		"formatter": false,
		"lsp":       false,
		"mcp": object{serverName: object{
			"type":    "remote",
			"url":     url,
			"enabled": true,
			"oauth":   false,
			"timeout": callTimeout.Milliseconds(),
			"headers": object{"Authorization": "Bearer {env:" + KeyVariable + "}"},
		}},
	}
}

// configureOpencode keeps opencode out of the project, whose plugins it runs even with OPENCODE_DISABLE_PROJECT_CONFIG.
func configureOpencode(_ context.Context, cmd *exec.Cmd, target Target) error {
	note := filepath.Join(target.Dir, "workspace.md")
	text := "The project is in " + target.Workspace + ", where your tools start. Your own working directory is empty.\n"
	instructions := filepath.Join(target.Workspace, "AGENTS.md")
	if _, err := os.Stat(instructions); err != nil {
		instructions = filepath.Join(target.Workspace, "CLAUDE.md") // as opencode itself does
	}
	settings := opencodeSettings(target.URL)
	settings["instructions"] = []string{note, instructions}
	cmd.Env = append(cmd.Env, "OPENCODE_CONFIG_CONTENT="+compact(settings))
	return errors.Join(startElsewhere(cmd, target), os.WriteFile(note, []byte(text), 0o600))
}

func describeOpencode(url string) (settings, howTo string) {
	return indented(opencodeSettings(url)), "Save this as opencode.json in a folder that the agent cannot write to, " +
		"since opencode runs that folder's plugins. Start it there:\n  opencode"
}
