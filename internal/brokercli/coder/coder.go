// Package coder sets up the coding agents of other makers so that Wardgate's MCP server is their only tool.
// [Find] gives a [Client], which can be started or described.
//
// The client itself is not confined. It runs as the user, and reads the project's instructions and the files
// that the person names in a prompt. Arguments that the person adds can turn its own tools on again.
package coder

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"wardgate/internal/conffile"
)

const (
	// KeyVariable holds the agent's key in the client's environment. No setting holds the key itself.
	KeyVariable = "WARDGATE_KEY"

	serverName = "wardgate"
	// callTimeout outlasts any approval and any command, so that it is the broker that ends a call, with a reason.
	callTimeout = 25 * time.Hour
)

// Target is what a client is to work on.
type Target struct {
	URL       string // of the MCP server
	Key       string
	Workspace string
	Dir       string // a private folder for the client's settings, which lasts from start to start
}

// Client is one coding agent.
type Client struct {
	Name string // also that of its program
	npm  string
	// configure adds the settings to a command that has no arguments yet.
	configure func(context.Context, *exec.Cmd, Target) error
	// Describe gives the same settings for a person to install, and how to do that.
	Describe func(url string) (settings, howTo string)
}

// Find returns the client of that name.
func Find(name string) (Client, error) {
	clients := map[string]Client{
		"claude":   {npm: "@anthropic-ai/claude-code", configure: configureClaude, Describe: describeClaude},
		"codex":    {npm: "@openai/codex", configure: configureCodex, Describe: describeCodex},
		"gemini":   {npm: "@google/gemini-cli", configure: configureGemini, Describe: describeGemini},
		"opencode": {npm: "opencode-ai", configure: configureOpencode, Describe: describeOpencode},
	}
	client, known := clients[name]
	if !known {
		return Client{}, conffile.Unknown("coding agent", name, slices.Collect(maps.Keys(clients)))
	}
	client.Name = name
	return client, nil
}

// Program returns the path of the client's program.
func (c Client) Program() (string, error) {
	path, err := exec.LookPath(c.Name)
	if err != nil {
		return "", fmt.Errorf("%s is not on your PATH; install it, for one with: npm install -g %s", c.Name, c.npm)
	}
	return path, nil
}

// Command returns the client, ready to start, with args after our own. It writes only below target.Dir.
func (c Client) Command(ctx context.Context, target Target, args []string) (*exec.Cmd, error) {
	program, err := c.Program()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(target.Dir, 0o700); err != nil {
		return nil, err
	}
	cmd := exec.Command(program)
	cmd.Dir = target.Workspace
	cmd.Env = append(os.Environ(), KeyVariable+"="+target.Key)
	if err := c.configure(ctx, cmd, target); err != nil {
		return nil, fmt.Errorf("cannot set %s up: %w", c.Name, err)
	}
	cmd.Env = append(cmd.Env, "PWD="+cmd.Dir)
	cmd.Args = append(cmd.Args, args...)
	return cmd, nil
}

// startElsewhere makes a client start in an empty folder with the project's name. It is for those that no setting
// keeps from obeying the files of the folder that they start in, which the agent can write.
func startElsewhere(cmd *exec.Cmd, target Target) error {
	cmd.Dir = filepath.Join(target.Dir, "empty", filepath.Base(target.Workspace))
	return os.MkdirAll(cmd.Dir, 0o700)
}

type object = map[string]any

func compact(settings any) string { return string(bytes.TrimSpace(encode(settings, ""))) }

func indented(settings any) string { return string(encode(settings, "  ")) }

func encode(settings any, indent string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(settings) // plain data
	return text.Bytes()
}

func writeJSON(dir, name string, settings any) (path string, err error) {
	path = filepath.Join(dir, name)
	return path, os.WriteFile(path, encode(settings, "  "), 0o600)
}
