package agentcli

import (
	"encoding/json"
	"fmt"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/term"
)

// job runs the tool that its first word names.
func (p *program) job(args []string) (int, error) {
	var verbs []string
	for _, tool := range api.Tools() {
		if !tool.NamesJob() {
			continue
		}
		verb := strings.TrimPrefix(tool.Command, "job ")
		if len(args) > 0 && args[0] == verb {
			return p.tool(tool, args[1:])
		}
		verbs = append(verbs, verb)
	}
	synopsis := "Usage: wardgate-cli job " + strings.Join(verbs, "|") + " [flags] ID"
	if len(args) > 0 && (strings.TrimLeft(args[0], "-") == "help" || args[0] == "-h") {
		_, err := fmt.Fprintln(p.stdout, synopsis)
		return 0, err
	}
	return 0, api.Usage.Errorf("job needs one of its commands first. %s", synopsis)
}

// listJobs prints the list itself, with or without --json.
func (p *program) listJobs(a *action) (int, error) {
	reply := p.collect(a)
	if reply.ExitCode != 0 {
		return p.report(reply.Result), nil
	}
	p.notices(reply.Result)
	return 0, term.JSON(p.stdout, json.RawMessage(reply.Stdout))
}
