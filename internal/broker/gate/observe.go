package gate

import (
	"wardgate/internal/broker/audit"
	"wardgate/internal/wire"
)

// Observer is told of each action that is over, for logs, metrics and traces.
type Observer interface {
	// Tracing reports whether an Observation's spans are wanted.
	Tracing() bool
	Observe(Observation)
}

// Observation is an action that is over. Secrets in it are masked.
type Observation struct {
	Record      *audit.Record
	TraceParent string      // the caller's W3C traceparent, if it sent one
	Steps       []wire.Span // the gate's own
	Conclave    []wire.Span // the daemon's, by its clock
}

// Holds reports whether the action with this id is in the gate now.
func (g *Gate) Holds(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for action := range g.active {
		if action.ID == id {
			return true
		}
	}
	return false
}

// Running is how many actions are in the gate now.
func (g *Gate) Running() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.active)
}
