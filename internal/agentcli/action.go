package agentcli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"wardgate/internal/agentcli/client"
	"wardgate/internal/api"
	"wardgate/internal/term"
)

// action is a request being put together from the command line.
type action struct {
	*commandLine
	ctx   context.Context
	req   api.Request
	input io.Reader
	json  bool
}

func (p *program) action(name, help string) *action {
	a := &action{commandLine: p.commandLine(name, help), ctx: context.Background()}
	a.BoolVar(&a.json, "json", false, "print the result as JSON")
	return a
}

func (p *program) toolAction(name, help string, tool api.Tool) *action {
	a := p.action(name, help)
	a.req.Tool = tool.Name
	a.flagsFirst = tool.Class == api.ClassExec
	if !tool.NamesJob() {
		a.words = []word{{name: "CONCLAVE", value: &a.req.Conclave}}
	}
	for _, param := range tool.Params {
		a.param(param, &a.req.Args)
	}
	return a
}

func (a *action) waitFlag() {
	a.BoolVar(&a.req.NoWait, "no-wait", false, "exit 75 rather than wait for an approver")
}

func (p *program) tool(tool api.Tool, args []string) (int, error) {
	a := p.toolAction(tool.Command, tool.Help, tool)
	a.waitFlag()
	a.TextVar(&a.req.Timeout, "timeout", a.req.Timeout, "end it sooner than the configured limit, such as 30s")
	if tool.Name == api.ToolRun {
		a.BoolVar(&a.req.TakesInput, "i", false, "")
	}
	if tool.Class == api.ClassExec {
		a.Lookup("i").Usage = "pass stdin to the command; with --background, let the job take input"
	}
	if err := a.parse(args); err != nil {
		return 0, err
	}
	if !a.req.Background {
		a.req.StreamInput, a.req.TakesInput = a.req.TakesInput, false
	}
	if tool.Content != "" {
		if err := a.takeContent(p.stdin); err != nil {
			return 0, err
		}
	}
	switch tool.Name {
	case api.ToolCLIs:
		return tabulate(p, a, cliRow)
	case api.ToolList:
		return tabulate(p, a, entryRow)
	case api.ToolJobs:
		return p.listJobs(a)
	}
	return p.perform(a)
}

func (p *program) resume(args []string) (int, error) {
	a := p.action("resume", "Run an action that asked for approval, once it is approved.")
	a.req.Resume = true
	a.words = []word{{name: "ID", value: &a.req.ID}}
	a.waitFlag()
	if err := a.parse(args); err != nil {
		return 0, err
	}
	return p.perform(a)
}

// takeContent puts small content into the request, which saves a round trip, and streams the rest.
func (a *action) takeContent(stdin *os.File) error {
	a.req.InputSize = remaining(stdin)
	start, err := io.ReadAll(io.LimitReader(stdin, api.MaxInlineInput+1))
	if err != nil {
		return fmt.Errorf("cannot read the content from stdin: %w", err)
	}
	if len(start) <= api.MaxInlineInput {
		a.req.Bytes, a.req.InputSize = start, 0
	} else {
		a.req.StreamInput, a.input = true, io.MultiReader(bytes.NewReader(start), stdin)
	}
	return nil
}

// remaining is how many bytes are left in f, or 0 if that is not known.
func remaining(f *os.File) int64 {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	offset, _ := f.Seek(0, io.SeekCurrent)
	return info.Size() - offset
}

// perform runs the action and shows its output.
func (p *program) perform(a *action) (int, error) {
	if a.json {
		reply := p.collect(a)
		p.notices(reply.Result)
		return reply.ExitCode, term.JSON(p.stdout, reply)
	}
	return p.report(p.do(a, client.Output{Stdout: p.stdout, Stderr: p.stderr, Head: func(api.Head) {}})), nil
}

func (p *program) collect(a *action) api.Reply {
	var collector api.Collector
	return collector.Reply(p.do(a, client.Output{
		Stdout: collector.Stdout(),
		Stderr: collector.Stderr(),
		Head:   collector.Head,
	}))
}

func (p *program) do(a *action, out client.Output) api.Result {
	c, err := p.connect()
	if err != nil {
		return api.Failure(err)
	}
	if a.req.StreamInput && a.input == nil {
		a.input, a.req.InputSize = p.stdin, remaining(p.stdin)
	}
	out.Waiting, out.Notice = p.waiting, p.say
	return c.Do(a.ctx, a.req, a.input, out)
}

// report prints the notices and the message of a result, and returns its exit code.
func (p *program) report(result api.Result) int {
	p.notices(result)
	if result.Message != "" {
		p.say(result.Message)
	}
	return result.ExitCode
}

func (p *program) notices(result api.Result) {
	for _, notice := range result.Notices {
		p.say(notice)
	}
}
