package paths

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
)

// obeyed lists the files, other than git's own, that programs outside the sandbox obey. Each name counts in any
// folder and in any letter case, and so does all that is below it.
const obeyed = `.envrc .mise.toml mise.toml .bashrc .bash_profile .profile .zshrc .zshenv .zprofile
	.gitconfig .config/git/config .githooks .husky .pre-commit-config.yaml
	lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml lefthook-local.yml .lefthook
	.vscode/tasks.json .vscode/launch.json .vscode/settings.json .vscode/mcp.json
	.devcontainer.json .devcontainer/devcontainer.json .zed/tasks.json .zed/debug.json .zed/settings.json
	.idea/runconfigurations .idea/tools .idea/watchertasks.xml .idea/startup.xml .exrc .nvim.lua .dir-locals.el
	.mcp.json .claude.json .claude/settings.json .claude/settings.local.json .claude/hooks .claude/commands
	.claude/agents .codex/config.toml .codex/hooks.json .codex/rules .gemini/settings.json .qwen/settings.json
	.cursor/mcp.json .cursor/hooks.json .cursor/cli.json .cursor/environment.json .github/hooks
	opencode.json opencode.jsonc .opencode/opencode.json .opencode/plugin .opencode/plugins .opencode/tool
	.opencode/tools .roo/mcp.json .kiro/settings .kiro/hooks .windsurf/hooks.json .continue/mcpservers
	.amazonq/mcp.json .aider.conf.yml`

// obeyedByFirst holds the elements of each name in obeyed, by the first.
var obeyedByFirst = sync.OnceValue(func() map[string][][]string {
	byFirst := map[string][][]string{}
	for name := range strings.FieldsSeq(obeyed) {
		elements := strings.Split(name, "/")
		byFirst[elements[0]] = append(byFirst[elements[0]], elements)
	}
	return byFirst
})

// Protection is how a path stands to the protected files.
type Protection int

// The protections, from the least to the most.
const (
	Unprotected Protection = iota
	OnTheWay               // a folder above a protected name: a symlink here would redirect that name
	Protected
)

// Protects tells how name, a clean path relative to the folder root, stands to the built-in names and to patterns.
// It does not know git's own files: see [SteersGit].
func Protects(root, name string, patterns []string) Protection {
	elements := strings.Split(strings.ToLower(name), "/")
	best := Unprotected
	for i, element := range elements {
		if strings.HasSuffix(element, ".code-workspace") {
			return Protected
		}
		for _, builtin := range obeyedByFirst()[element] {
			best = max(best, matchElements(builtin, elements[i:]))
		}
	}
	for _, pattern := range patterns {
		wanted := patternElements(pattern)
		if path.IsAbs(pattern) { // from the root of the file system or, as in .gitignore, from root
			absolute := strings.Split(strings.ToLower(Join(root, name))[1:], "/")
			best = max(best, matchElements(wanted, absolute), matchElements(wanted, elements))
			continue
		}
		for i := range elements {
			best = max(best, matchElements(wanted, elements[i:]))
		}
	}
	return best
}

func patternElements(pattern string) []string {
	elements := strings.Split(strings.Trim(path.Clean(strings.ToLower(pattern)), "/"), "/")
	if len(elements) > 1 && elements[0] == "**" && !path.IsAbs(pattern) {
		return elements[1:]
	}
	return elements
}

// matchElements matches the start of a path. "**" stands for any number of elements.
func matchElements(pattern, elements []string) Protection {
	switch {
	case len(pattern) == 0:
		return Protected
	case len(elements) == 0:
		return OnTheWay
	case pattern[0] == "**":
		return max(matchElements(pattern[1:], elements), matchElements(pattern, elements[1:]))
	}
	if matched, _ := path.Match(pattern[0], elements[0]); !matched { // CheckPattern has found a bad pattern
		return Unprotected
	}
	return matchElements(pattern[1:], elements[1:])
}

// CheckPattern refuses what [Protects] could not use as a pattern.
func CheckPattern(pattern string) error {
	elements := patternElements(pattern)
	switch {
	case strings.TrimSpace(pattern) != pattern || elements[0] == "" || elements[0] == "." || elements[0] == "..":
		return fmt.Errorf("%q names no file below the workspace", pattern)
	case strings.HasPrefix(pattern, "!") || strings.HasPrefix(pattern, "~"):
		return fmt.Errorf("%q: a pattern cannot start with ! or ~", pattern)
	case strings.Count(pattern, "**") > 2:
		return errors.New("a pattern may have ** twice at most")
	}
	if slices.ContainsFunc(elements, func(element string) bool {
		_, err := path.Match(element, "")
		return err != nil
	}) {
		return fmt.Errorf("%q is not a valid glob", pattern)
	}
	return nil
}
