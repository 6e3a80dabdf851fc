package conclave

import (
	"cmp"
	"errors"

	"wardgate/conclave/runner"
	"wardgate/internal/api"
)

// keepDir saves the directory that a line of a DirSession has changed to. It returns the line's error, or else its own.
func (a *action) keepDir(p *place, outcome runner.Outcome, failure error) error {
	agent, name := a.start.Agent, a.start.Args.DirSession
	if name == "" || a.start.Background {
		return failure
	}
	_, noStart := errors.AsType[*runner.DirError](failure)
	switch {
	case noStart && a.start.Args.Carried:
		a.sessionDir = "."
		failure = api.Usage.Errorf("%v; nothing ran, and the next call starts in the workspace", failure)
	case noStart || outcome.State == nil || outcome.State.Dir() == a.dir(p):
		return failure
	case outcome.State.Dir() == p.workspace:
		a.sessionDir = "."
	default:
		a.sessionDir = a.forBroker(p, outcome.State.Dir())
	}
	return cmp.Or(failure, a.table.SaveSession(agent, name, &runner.State{}, a.sessionDir))
}
