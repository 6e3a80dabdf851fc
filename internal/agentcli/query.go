package agentcli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"wardgate/internal/api"
	"wardgate/internal/term"
)

// listing makes the command that prints what is at path.
func (p *program) listing(name, path string) func([]string) (int, error) {
	return func(args []string) (int, error) {
		g := p.commandLine(name, "List, as JSON, the "+name+" that you may use.")
		g.Bool("json", true, "the output is always JSON")
		if err := g.parse(args); err != nil {
			return 0, err
		}
		return 0, p.printJSON(path)
	}
}

func (p *program) history(args []string) (int, error) {
	g := p.commandLine("history", "List your own actions, newest first, as JSON.")
	g.Bool("json", true, "the output is always JSON")
	limit := g.Int("limit", 20, "how many")
	if err := g.parse(args); err != nil {
		return 0, err
	}
	return 0, p.printJSON("/history?limit=" + strconv.Itoa(*limit))
}

func (p *program) printJSON(path string) error {
	var body json.RawMessage
	if err := p.fetch(http.MethodGet, path, nil, &body); err != nil {
		return err
	}
	return term.JSON(p.stdout, body)
}

func (p *program) fetch(method, path string, body io.Reader, reply any) error {
	c, err := p.connect()
	if err != nil {
		return err
	}
	data, err := c.Fetch(method, path, body)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, reply)
}

func (p *program) screen(args []string) (int, error) {
	g := p.commandLine("screen", "Score stdin for planted instructions. Exits 0 if it is clean and 1 if it is flagged.")
	asJSON := g.Bool("json", false, "print the result as JSON")
	if err := g.parse(args); err != nil {
		return 0, err
	}
	var screen api.Screen
	if err := p.fetch(http.MethodPost, "/screen", io.NopCloser(p.stdin), &screen); err != nil {
		return 0, err
	}
	code, verdict := 0, "clean"
	if screen.Flagged {
		code, verdict = 1, "flagged"
	}
	if *asJSON {
		return code, term.JSON(p.stdout, screen)
	}
	_, err := fmt.Fprintf(p.stdout, "%s %.2f\n", verdict, screen.Score)
	return code, err
}

func (p *program) check(args []string) (int, error) {
	exec, _ := api.FindTool(api.ToolExec)
	a := p.toolAction("check",
		"Tell what exec would do with a line, and run nothing. Exits 0 if it would run, "+
			"75 if it would ask and 126 if it would be refused.", exec)
	a.req.DryRun = true
	if err := a.parse(args); err != nil {
		return 0, err
	}
	reply := p.collect(a)
	if a.json {
		return reply.ExitCode, term.JSON(p.stdout, reply)
	}
	var decision struct {
		Segments []struct{ Text, Within, Late, Decision, Reason string }
	}
	if reply.Decision != nil {
		if err := json.Unmarshal(reply.Decision, &decision); err != nil {
			return 0, err
		}
	}
	var rows [][]string
	for _, segment := range decision.Segments {
		if segment.Late != "" && segment.Decision == "allow" {
			segment.Decision = "late"
		}
		if segment.Within != "" {
			segment.Text = "[in " + segment.Within + "] " + segment.Text
		}
		rows = append(rows, []string{segment.Decision, segment.Text, segment.Reason})
	}
	err := term.Table(p.stdout, rows)
	return p.report(reply.Result), err
}

// tabulate runs a tool whose output is a JSON array of T, and prints a row for each element.
func tabulate[T any](p *program, a *action, row func(T) []string) (int, error) {
	reply := p.collect(a)
	if reply.Truncated {
		reply.Fail(api.Cut.Errorf("the listing is larger than 10 MiB; use exec with ls or find"))
	}
	if reply.Cause != "" || reply.ExitCode != 0 {
		if a.json {
			return reply.ExitCode, term.JSON(p.stdout, reply)
		}
		fmt.Fprint(p.stderr, reply.Stderr)
		return p.report(reply.Result), nil
	}
	p.notices(reply.Result)
	if a.json {
		return 0, term.JSON(p.stdout, json.RawMessage(reply.Stdout))
	}
	var elements []T
	if err := json.Unmarshal([]byte(reply.Stdout), &elements); err != nil {
		return 0, err
	}
	var rows [][]string
	for _, element := range elements {
		rows = append(rows, row(element))
	}
	return 0, term.Table(p.stdout, rows)
}

// entry is an element of list_directory's output.
type entry struct {
	Name, Type string
	Size       int64
}

func entryRow(e entry) []string { return []string{e.Type, strconv.FormatInt(e.Size, 10), e.Name} }

func cliRow(c api.CLI) []string {
	if !c.Installed {
		return []string{c.Name, c.Category, c.Policy, "not installed", c.Install}
	}
	return []string{c.Name, c.Category, c.Policy, c.Version, c.Path}
}
