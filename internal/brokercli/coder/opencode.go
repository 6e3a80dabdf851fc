package coder

import (
	"context"
	"os/exec"
	"path/filepath"
)

// opencodeIgnoresProject keeps opencode from running the plugins and tools that it would find in the project.
const opencodeIgnoresProject = "OPENCODE_DISABLE_PROJECT_CONFIG=1"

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

func configureOpencode(_ context.Context, cmd *exec.Cmd, target Target) error {
	settings := opencodeSettings(target.URL)
	// Without the project's config, opencode does not look for this file.
	settings["instructions"] = []string{filepath.Join(target.Workspace, "AGENTS.md")}
	cmd.Env = append(cmd.Env, opencodeIgnoresProject, "OPENCODE_CONFIG_CONTENT="+compact(settings))
	return nil
}

func describeOpencode(url string) (settings, howTo string) {
	return indented(opencodeSettings(url)), "Save this as wardgate.json, where the agent cannot write. Start:\n  " +
		opencodeIgnoresProject + " OPENCODE_CONFIG=wardgate.json opencode"
}
