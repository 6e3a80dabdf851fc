package gate

import (
	"context"
	"strings"

	"wardgate/internal/broker/audit"
)

const (
	// MaxKeptOutput is how much of the end of a failed action's output the operator can read.
	MaxKeptOutput = 4 << 10
	// tailContext is how much before that is scanned with it, so that a secret which starts there is masked.
	tailContext = 12 << 10

	tailSize = tailContext + MaxKeptOutput
)

// tail is the end of what an action sent its caller on one stream.
type tail []byte

func (t *tail) add(p []byte) {
	if len(p) >= tailSize {
		*t, p = (*t)[:0], p[len(p)-tailSize:]
	} else if len(*t) >= 2*tailSize {
		*t = append((*t)[:0], (*t)[len(*t)-tailSize:]...)
	}
	*t = append(*t, p...)
}

// masked gives at most MaxKeptOutput bytes. None is from the context, which may start in the middle of a secret.
func (t tail) masked(mask func(string) string) string {
	raw := string(t[max(0, len(t)-tailSize):])
	whole, before := mask(raw), mask(raw[:max(0, len(raw)-MaxKeptOutput)])
	same := 0
	for same < min(len(whole), len(before)) && whole[same] == before[same] {
		same++
	}
	return whole[max(same, len(whole)-MaxKeptOutput):]
}

// tails are kept apart since the two streams overtake each other, and a burst on one would push out the other's end.
type tails struct{ stdout, stderr tail }

// masked gives the end of stdout and then that of stderr. Each has at least half of MaxKeptOutput, if it needs it.
func (t *tails) masked(mask func(string) string) string {
	stdout, stderr := t.stdout.masked(mask), t.stderr.masked(mask)
	last := func(text string, n int) string { return strings.ToValidUTF8(text[max(0, len(text)-n):], "") }
	stderr = last(stderr, max(MaxKeptOutput/2, MaxKeptOutput-len(stdout)))
	return last(stdout, MaxKeptOutput-len(stderr)) + stderr
}

// keepOutput saves the tail of an action that failed. It stays out of the record, which cannot be removed in part.
func (t *task) keepOutput(ctx context.Context) {
	record := t.record
	record.Phase = audit.End
	if !t.started || record.Outcome() == audit.Succeeded {
		return
	}
	if record.Failure == "" && t.result.Message != "" { // a tool's complaint, which the record does not hold
		t.tails.stderr.add([]byte(t.result.Message + "\n"))
	}
	if len(t.tails.stdout)+len(t.tails.stderr) == 0 {
		return
	}
	output := []byte(t.tails.masked(t.mask))
	if err := t.gate.opts.Store.SaveOutput(context.WithoutCancel(ctx), t.req.ID, t.caller.Agent, output); err != nil {
		t.gate.opts.Log.Warn("cannot keep the output of a failed action", "id", t.req.ID, "error", err)
	}
}
