package gate

import "context"

const (
	// MaxLarge is how many large actions one agent may have in the broker's memory. More wait their turn.
	MaxLarge = 8
	// largeSize is the length of a line, or of output that is held back or buffered, that makes an action large.
	largeSize = 128 << 10
)

// makeRoom waits, if size makes the action large, for its turn. The turn lasts as long as the
// caller's request, since a buffered reply is sent only after the action has ended.
func (j *job) makeRoom(ctx context.Context, size int64) error {
	if j.large || size <= largeSize {
		return nil
	}
	large, agent := j.gate.large, j.caller.Agent
	if err := large.Wait(ctx, agent); err != nil {
		return err
	}
	j.large = true
	context.AfterFunc(j.request, func() { large.Release(agent) })
	return nil
}
