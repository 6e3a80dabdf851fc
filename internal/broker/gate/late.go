package gate

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/term"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// maxLateText is how much of a late segment's text goes back to the daemon, for its messages.
const maxLateText = 1 << 10

// markHolds, and a pattern's name, marks the record of a line that holds what must not be sent over the network.
// The line can pipe that to a late segment, and by then only the record is sure to be there, with its line masked.
const markHolds = "holds:"

func (w *conclaveWork) holdsMarks(t *task) []string {
	if w.plan == nil || !t.decision.Late || !t.guarded {
		return nil
	}
	found, _ := t.scanner.Leak(w.lineText()) // reading a string cannot fail
	if found == "" {
		return nil
	}
	return []string{markHolds + found}
}

func heldFinding(marks []string) string {
	for _, mark := range marks {
		if found, ok := strings.CutPrefix(mark, markHolds); ok {
			return found
		}
	}
	return ""
}

// lateWork is a late segment. It goes on record as a line of its own, which the daemon then runs.
type lateWork struct {
	childWork
	final  policy.Final
	masked bool // it holds a value from a secret file
}

func lateRequest(s *wire.Segment) api.Request {
	line := cmp.Or(string(s.Masked), s.Final().Line())
	return api.Request{Tool: api.ToolExec, Args: api.Args{Command: line, Cwd: string(s.Dir)}}
}

func planLate(plan *planned, child childWork, s *wire.Segment) {
	w := &lateWork{childWork: child, final: s.Final(), masked: s.Masked != ""}
	base := w.base
	base.context.Home, base.context.TempDir = s.Home, s.TempDir
	plan.work = w
	plan.decision = base.policy.DecideLate(w.final, base.req.Command, base.context)
}

func (w *lateWork) describe(view *approval.View) {
	view.Dir, view.Line = w.final.Dir, w.base.req.Command
}

func (w *lateWork) coveringGrants() []policy.Grant {
	if w.masked {
		return nil
	}
	return w.base.policy.LateGrants(w.final, w.base.context)
}

func (w *lateWork) outgoing(decision policy.Decision, _ *input) (io.Reader, error) {
	if !decision.Network {
		return nil, nil
	}
	return strings.NewReader(strings.Join(slices.Concat(w.final.Env, w.final.Argv), "\n")), nil
}

func (w *lateWork) start(_ context.Context, t *task) (attachFunc, error) {
	d := t.decision
	d.Segments = slices.Clone(d.Segments)
	for i := range d.Segments {
		s := &d.Segments[i]
		s.Text = term.Cut(s.Text, maxLateText)
		// The daemon checks again without the grants that are newer than the parent.
		if s.Grant != "" {
			s.Verdict = min(s.Verdict, policy.Ask)
		}
	}
	return answerOnly(t, wire.Answer{Decision: &d})
}
