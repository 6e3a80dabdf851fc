package coder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	geminiHomeVariable = "GEMINI_CLI_HOME"
	geminiFolder       = ".gemini"
	geminiSettingsFile = "settings.json"
)

func geminiSettings(url string) object {
	return object{
		"tools":        object{"core": []string{"mcp_" + serverName + "_*"}}, // an empty list would hide ours too
		"mcp":          object{"allowed": []string{serverName}},
		"hooksConfig":  object{"enabled": false},
		"experimental": object{"enableAgents": false},
		"mcpServers": object{serverName: object{
			"type":    "http",
			"url":     url,
			"trust":   true,
			"timeout": callTimeout.Milliseconds(),
			"headers": object{"Authorization": "Bearer ${" + KeyVariable + "}"},
		}},
	}
}

// configureGemini gives Gemini a home of its own, since it takes settings from no flag, and skips a system file
// that root does not own. In the project, that folder's settings and .env would win over ours.
func configureGemini(_ context.Context, cmd *exec.Cmd, target Target) error {
	usersHome := os.Getenv(geminiHomeVariable)
	if usersHome == "" {
		usersHome, _ = os.UserHomeDir() // without one, there is nothing to keep
	}
	home := filepath.Join(target.Dir, "home")
	users, ours := filepath.Join(usersHome, geminiFolder), filepath.Join(home, geminiFolder)
	if err := errors.Join(os.MkdirAll(ours, 0o700), startElsewhere(cmd, target), linkSignIn(users, ours)); err != nil {
		return err
	}
	settings, err := readGeminiSettings(filepath.Join(users, geminiSettingsFile))
	if err != nil {
		return err
	}
	delete(settings, "tools") // it can allow tools, and name programs that supply more
	delete(settings, "mcpServers")
	delete(settings, "mcp")
	additions := geminiSettings(target.URL)
	additions["context"] = object{
		"includeDirectories":               []string{target.Workspace},
		"loadMemoryFromIncludeDirectories": true,
	}
	additions["security"] = object{"folderTrust": object{"enabled": false}} // or it asks about the project at each start
	for name, section := range additions {
		if kept, ok := settings[name].(object); ok {
			maps.Copy(kept, section.(object))
		} else {
			settings[name] = section
		}
	}
	cmd.Env = append(cmd.Env, geminiHomeVariable+"="+home, "GEMINI_CLI_TRUST_WORKSPACE=true")
	_, err = writeJSON(ours, geminiSettingsFile, settings)
	return err
}

// linkSignIn links the user's credentials, instructions and commands into our folder.
// Policies and extensions stay behind, since they can allow or add tools.
func linkSignIn(users, ours string) error {
	for _, name := range []string{
		"oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "installation_id", ".env",
		"GEMINI.md", "commands", "keybindings.json",
	} {
		from, link := filepath.Join(users, name), filepath.Join(ours, name)
		if _, err := os.Stat(from); err != nil {
			continue
		}
		if err := errors.Join(os.RemoveAll(link), os.Symlink(from, link)); err != nil {
			return err
		}
	}
	return nil
}

// readGeminiSettings reads JSON that may have comments.
func readGeminiSettings(path string) (object, error) {
	settings := object{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return settings, nil
	} else if err != nil {
		return nil, err
	}
	stringOrComment := regexp.MustCompile(`("(?:\\.|[^"\\])*")|//.*|/\*(?s:.*?)\*/`)
	text := stringOrComment.ReplaceAllString(strings.TrimPrefix(string(data), "\uFEFF"), "$1")
	var read object
	if err := json.Unmarshal([]byte(text), &read); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	maps.Copy(settings, read)
	return settings, nil
}

func describeGemini(url string) (settings, howTo string) {
	return indented(geminiSettings(url)), "Merge this into ~/.gemini/settings.json. Start the client in a folder " +
		"that the agent cannot write to, since that folder's settings win:\n  GEMINI_CLI_TRUST_WORKSPACE=true gemini"
}
