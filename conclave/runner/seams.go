package runner

import "wardgate/conclave/sandbox"

// Rest is what a line has left running.
type Rest struct{}

// Lines returns the text of the "&" lists that still run.
func (r *Rest) Lines() []string { return nil }

// Workers returns the leases under which it runs.
func (r *Rest) Workers() []*sandbox.Worker { return nil }

// Wait returns once all of it has ended, and releases the workers.
func (r *Rest) Wait() (int, error) { return 0, nil }

// Kill ends all of it.
func (r *Rest) Kill() {}

// Tasks are the shells of one agent that a signal can reach.
type Tasks struct{}

// State is what a session carries from one line to the next.
type State struct{}

// Dir returns the directory, or "" for a new session.
func (st *State) Dir() string { return "" }

// Size returns about how many bytes the state holds.
func (st *State) Size() int { return 0 }
