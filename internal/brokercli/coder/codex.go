package coder

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// codexSettings are lines of TOML, each of which is also a value for -c.
func codexSettings(url string) []string {
	const server = "mcp_servers." + serverName + "."
	settings := []string{
		`sandbox_mode = "read-only"`,
		`approval_policy = "never"`,
		`include_permissions_instructions = false`, // or the model is told that it cannot write
		`web_search = "disabled"`,
		`tool_output_token_limit = 12000`, // or a result is cut again, to 12 KB for a model that Codex does not know
		`features.code_mode.direct_only_tool_namespaces = ["mcp__` + serverName + `"]`,
	}
	for _, feature := range []string{
		"shell_tool", "shell_snapshot", "view_image", "hooks", "apps", "plugins", "browser_use", "computer_use",
		"image_generation", "multi_agent", "goals", "sleep_tool", "tool_suggest", "skill_mcp_dependency_install",
		"daemon_auto_start",
	} {
		settings = append(settings, "features."+feature+" = false")
	}
	return append(settings,
		server+"url = "+compact(url),
		server+`bearer_token_env_var = "`+KeyVariable+`"`,
		server+`default_tools_approval_mode = "approve"`,
		server+"enabled = true",
		server+"required = true",
		server+fmt.Sprintf("tool_timeout_sec = %.0f", callTimeout.Seconds()),
	)
}

func configureCodex(ctx context.Context, cmd *exec.Cmd, target Target) error {
	others, err := codexOtherServersOff(ctx, cmd)
	if err != nil {
		return err
	}
	catalogue, err := codexCatalogue(ctx, cmd, target.Dir)
	if err != nil {
		return err
	}
	settings := append([]string{others, "model_catalog_json = " + compact(catalogue)}, codexSettings(target.URL)...)
	for _, setting := range settings {
		cmd.Args = append(cmd.Args, "-c", strings.Replace(setting, " = ", "=", 1))
	}
	return nil
}

// codexOtherServersOff gives the setting that disables the MCP servers of the user and the project.
func codexOtherServersOff(ctx context.Context, codex *exec.Cmd) (string, error) {
	var servers []struct{ Name string }
	if err := askCodex(ctx, codex, &servers, "--disable", "plugins", "mcp", "list", "--json"); err != nil {
		return "", err
	}
	var entries []string
	for _, server := range servers {
		entries = append(entries, compact(server.Name)+" = {enabled = false}")
	}
	return "mcp_servers = {" + strings.Join(entries, ", ") + "}", nil
}

// codexCatalogue writes Codex's list of models without the tools that no setting turns off, and returns its path.
func codexCatalogue(ctx context.Context, codex *exec.Cmd, dir string) (string, error) {
	var catalogue struct {
		Models []object `json:"models"`
	}
	if err := askCodex(ctx, codex, &catalogue, "debug", "models"); err != nil {
		return "", err
	}
	for _, model := range catalogue.Models {
		model["apply_patch_tool_type"] = nil
		model["tool_mode"] = nil // in code mode, tools are called from JavaScript
		model["multi_agent_version"] = nil
		model["supports_search_tool"] = false // or our tools are hidden until the model searches for them
		model["experimental_supported_tools"] = []string{}
	}
	return writeJSON(dir, "models.json", catalogue)
}

// askCodex runs a subcommand where the client will run, and decodes what it prints.
func askCodex(ctx context.Context, codex *exec.Cmd, answer any, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, codex.Path, args...)
	cmd.Dir, cmd.Env = codex.Dir, codex.Env
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, answer)
	}
	if err != nil {
		return fmt.Errorf("codex %s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

func describeCodex(url string) (settings, howTo string) {
	return strings.Join(codexSettings(url), "\n") + "\n",
		"Save this as ~/.codex/wardgate.config.toml, and disable your other MCP servers in it. " +
			"apply_patch stays on offer, and the read-only sandbox refuses it. Start:\n  codex --profile wardgate"
}
