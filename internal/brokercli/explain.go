package brokercli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/conffile"
	"wardgate/internal/term"
	"wardgate/policy"
)

// maxBatchLine leaves room for the longest command line with every byte escaped.
const maxBatchLine = 8 << 20

// unsupported is the decision on a line that cannot be planned.
const unsupported = "unsupported"

type explainCmd struct {
	Conclave string `required:"" placeholder:"NAME" help:"The conclave whose policy decides."`
	Agent    string `placeholder:"ID" help:"The agent that asks. Default: the first that the conclave lists, else one with the default tier."`
	Dir      string `short:"C" placeholder:"DIR" help:"The directory in which the line starts."`
	JSON     bool   `help:"Print JSON."`
	Batch    string `placeholder:"FILE" help:"Decide each {\"cmd\": ...} line of FILE, or of stdin for -, and print JSON lines."`
	Line     string `arg:"" optional:"" help:"The command line, as one argument."`
}

func (*explainCmd) Help() string {
	return "It needs no broker and no keys, so it knows nothing of grants, rate limits, locks or the daemon's " +
		"own ceiling. In mode workspace it takes the daemon to have a sandbox and checkpoints."
}

func (c *explainCmd) Validate() error {
	if (c.Line == "") == (c.Batch == "") {
		return errors.New("give either one command line, in quotes, or --batch FILE")
	}
	return nil
}

// explanation is a decision, with room for the verdict on a line that has no plan.
type explanation struct {
	Cmd     string `json:"cmd"`
	Verdict string `json:"decision"`
	policy.Decision
}

func (c *explainCmd) Run(p *program) error {
	p.preferDev()
	explain, err := c.explainer(p.Config)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(p.stdout)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	switch {
	case c.Batch != "":
		err = c.eachLine(p.stdin, func(line string) error { return encoder.Encode(explain(line)) })
	case c.JSON:
		err = encoder.Encode(explain(c.Line))
	default:
		explain(c.Line).print(out)
	}
	return cmp.Or(out.Flush(), err)
}

// explainer returns the function that decides on a line.
func (c *explainCmd) explainer(path string) (func(line string) explanation, error) {
	report, err := config.Inspect(path, noVariables)
	if err != nil {
		return nil, err
	}
	cfg := report.Config
	conclave, ok := cfg.Conclaves[c.Conclave]
	if !ok {
		return nil, conffile.Unknown("conclave", c.Conclave, slices.Collect(maps.Keys(cfg.Conclaves)))
	}
	// With no agent named, take one that the conclave admits.
	id := c.Agent
	if id == "" && len(conclave.Agents) > 0 {
		id = conclave.Agents[0]
	}
	agent := cfg.Agent(cmp.Or(id, "AGENT"))
	if _, err := conclave.Context(agent, c.Dir, time.Now()); err != nil {
		return nil, err
	}
	return func(line string) explanation {
		req := &api.Request{Tool: api.ToolExec, Conclave: c.Conclave, Args: api.Args{Command: line, Cwd: c.Dir}}
		d, err := gate.Explain(cfg, agent.ID, req)
		if err != nil {
			return explanation{line, unsupported, policy.Decision{Reason: err.Error()}}
		}
		return explanation{line, d.Verdict.String(), d}
	}, nil
}

func noVariables(string) (string, bool) { return "", false }

func (e explanation) print(w io.Writer) {
	detail := func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "       %-7s %s\n", label, term.Line(text))
		}
	}
	for _, s := range e.Segments {
		fmt.Fprintf(w, "%-6s %s\n", s.Answer(), term.Line(s.Placed()))
		detail("why", s.Reason)
		detail("rule", s.Rule)
		if s.Verdict != policy.Deny {
			detail("rights", s.May())
		}
		detail("try", s.Hint)
	}
	if len(e.Segments) > 0 {
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "decision: %s", e.Verdict)
	switch {
	case e.Decision.Verdict == policy.Deny:
		fmt.Fprintf(w, "\n%s\n", term.Line(e.Err().Error()))
	case e.Decision.Verdict == policy.Ask && e.AutoApprove:
		fmt.Fprintf(w, ", which the tier, the mode or a handler approves (risk %.2f)\n", e.Risk)
	default:
		fmt.Fprintf(w, " (risk %.2f)\n", e.Risk)
	}
}

// eachLine calls do with the cmd of each line of the batch.
func (c *explainCmd) eachLine(stdin io.Reader, do func(line string) error) error {
	if c.Batch != "-" {
		f, err := os.Open(c.Batch)
		if err != nil {
			return err
		}
		defer f.Close()
		stdin = f
	}
	lines := bufio.NewScanner(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxBatchLine)
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var item struct{ Cmd *string }
		if err := json.Unmarshal(lines.Bytes(), &item); err != nil || item.Cmd == nil {
			return fmt.Errorf(`%s:%d: want one JSON object on each line, such as {"cmd": "ls"}`, c.Batch, number)
		}
		if err := do(*item.Cmd); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than the limit of %d MiB", c.Batch, number, maxBatchLine>>20)
	}
	return lines.Err()
}
