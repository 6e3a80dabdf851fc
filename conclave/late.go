package conclave

import (
	"context"
	"errors"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/wire"
	"wardgate/policy"
	"wardgate/shell"
)

// lateDecider is a line's [runner.Job.Decide]. A line that only reads until a late segment writes gets its
// checkpoint then.
func (a *action) lateDecider(p *place) func(context.Context, policy.Final, policy.Context) (*policy.Decision, error) {
	return func(ctx context.Context, final policy.Final, at policy.Context) (*policy.Decision, error) {
		decision, err := a.decideLate(ctx, p, final, at)
		if err == nil && canWrite(decision) {
			_, err = a.checkpoint(ctx, p, "")
		}
		return decision, err
	}
}

// decideLate has the broker decide on a late segment. at is the context in which the line runs.
// If the segment may not run, the error is a [*policy.Refusal].
func (a *action) decideLate(
	ctx context.Context, p *place, final policy.Final, at policy.Context,
) (*policy.Decision, error) {
	final.Dir = a.forBroker(p, final.Dir)
	segment := wire.NewSegment(final)
	segment.Home, segment.TempDir = at.Home, at.TempDir
	segment.Masked = a.maskedLine(final)
	answer, pipe, err := a.raise(ctx, wire.Child{Segment: segment})
	if refusal, ok := errors.AsType[*api.Error](err); ok && ctx.Err() == nil && refusal.Cause != api.Unavailable {
		return nil, &policy.Refusal{Reason: strings.TrimPrefix(refusal.Message, "refused: ")}
	} else if err != nil {
		return nil, err
	}
	pipe.Close()
	if answer.Decision == nil {
		return nil, errors.New("the broker allowed a late segment, and sent no decision")
	}
	if canWrite(answer.Decision) { // the line may have been planned as one that only reads
		_, err = a.checkpoint(ctx, p, "")
	}
	return answer.Decision, err
}

// maskedLine writes a segment without the values of the secret files, or returns "" if it holds none.
// Each word is masked before it is quoted, since quoting can change a value's spelling.
func (a *action) maskedLine(final policy.Final) shell.Text {
	mask := a.secretValues().Mask
	var masked policy.Final
	for _, word := range final.Argv {
		masked.Argv = append(masked.Argv, mask(word))
	}
	for _, variable := range final.Env {
		masked.Env = append(masked.Env, mask(variable))
	}
	for _, open := range final.Opens {
		open.Path = mask(open.Path)
		masked.Opens = append(masked.Opens, open)
	}
	if line := masked.Line(); line != final.Line() {
		return shell.Text(line)
	}
	return ""
}
