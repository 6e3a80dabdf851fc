package mcp

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"wardgate/internal/api"
)

// ownPrefix starts the lines that a daemon or the gate writes into a command's stderr.
const ownPrefix = "wardgate-cli: "

var (
	// cliAdvice is a line of wardgate-cli in a message. In backticks it is whole. Bare, it runs on
	// through flags, placeholders in capitals and ids.
	cliAdvice = regexp.MustCompile("(?:type )?`wardgate-cli ([^`]+)`|" +
		`wardgate-cli ((?:job )?[a-z-]+(?: (?:--[a-z-]+|[A-Z]+|[\w-]*\d[\w-]*)\b)*)`)
	shellWords = regexp.MustCompile(`(?:'[^']*'|\\.|[^\s'\\])+`)
	shellQuote = regexp.MustCompile(`'([^']*)'|\\(.)`)

	// cliPhrases are the other places where a message speaks of the command line.
	cliPhrases = strings.NewReplacer(
		"add --background", "set background",
		"without --background", "without background",
		"start it with -i", "start it with input",
		"with --wait", "with wait",
		"with --all", "with replace_all",
		"--no-wait", "no_wait",
		"--since takes", "since takes",
		"with --tty or -i", "with tty or input",
		"with --tty", "with tty",
		"a result has it with --json, and wardgate-cli history lists yours", "a result that changed files names it",
		"wardgate-cli history lists yours", "a result that changed files names its id",
		"`exec -i`", "the argument content",
		"use write", "use "+api.ToolWrite,
		"se edit on", "se "+api.ToolEdit+" on",
	)
)

// inToolTerms rewrites the advice in a message, which is worded for wardgate-cli, as calls of tools.
func inToolTerms(message string) string {
	return cliAdvice.ReplaceAllStringFunc(cliPhrases.Replace(message), func(advice string) string {
		match := cliAdvice.FindStringSubmatch(advice)
		call, ok := asCall(match[1] + match[2])
		switch {
		case !ok:
			return advice
		case strings.HasPrefix(advice, "type "):
			return "call " + call
		}
		return call
	})
}

func ownLinesInToolTerms(stderr string) string {
	if !strings.Contains(stderr, ownPrefix) {
		return stderr
	}
	var text strings.Builder
	for line := range strings.Lines(stderr) {
		if rest, ours := strings.CutPrefix(line, ownPrefix); ours {
			line = "wardgate: " + inToolTerms(rest)
		}
		text.WriteString(line)
	}
	return text.String()
}

// asCall gives the tool that a line of wardgate-cli stands for, with the arguments that are no placeholders.
func asCall(line string) (call string, ok bool) {
	tools := append(ownTools(), api.Tools()...)
	i := slices.IndexFunc(tools, func(tool api.Tool) bool {
		return tool.Command != "" && strings.HasPrefix(line+" ", tool.Command+" ")
	})
	if i < 0 {
		return "", false
	}
	tool := tools[i]
	var positional []string
	if needsConclave(tool) && !tool.NamesJob() {
		positional = []string{"conclave"}
	}
	flags := map[string]string{}
	for _, param := range tool.Params {
		if param.Flag == "" {
			positional = append(positional, param.Name)
		}
		flags["--"+param.Flag] = param.Name
	}
	args := map[string]any{}
	for _, word := range shellWords.FindAllString(line[len(tool.Command):], -1) {
		if name, isFlag := flags[word]; isFlag {
			args[name] = true
		} else if len(positional) > 0 {
			if word != "CONCLAVE" && word != "ID" {
				args[positional[0]] = shellQuote.ReplaceAllString(word, "$1$2")
			}
			positional = positional[1:]
		}
	}
	if len(args) == 0 {
		return tool.Name, true
	}
	encoded, _ := json.Marshal(args) // plain data
	return tool.Name + " " + string(encoded), true
}
