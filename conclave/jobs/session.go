package jobs

import (
	"maps"
	"time"

	"wardgate/conclave/runner"
	"wardgate/internal/api"
)

// The limits on sessions, at one daemon.
const (
	// MaxAgentSessions is how many an agent has. A new one then takes the place of the one unused for longest.
	MaxAgentSessions = 128
	MaxSessionBytes  = 1 << 20   // of variables and functions
	MaxSessionsBytes = 256 << 20 // for all agents together
	MaxSessionIdle   = 24 * time.Hour
)

type session struct {
	state *runner.State
	dir   string // of a DirSession, as wire.Exit.Dir gives it
	size  int
	used  time.Time
}

// Session returns what the agent's session of that name carries, or nil.
func (t *Table) Session(agent, name string) *runner.State {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.agent(agent).sessions[name]
	if s == nil {
		return nil
	}
	s.used = time.Now()
	return s.state
}

// SessionDir returns the directory that was saved with the session.
func (t *Table) SessionDir(agent, name string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.agent(agent).sessions[name]; s != nil {
		return s.dir
	}
	return ""
}

// SaveSession keeps the state in which a line ended. After an error the session is as it was before the line.
func (t *Table) SaveSession(agent, name string, state *runner.State, dir string) error {
	const unchanged = "; the line ran, and the session is as it was before"
	saved := &session{state: state, dir: dir, size: state.Size(), used: time.Now()}
	if saved.size > MaxSessionBytes {
		return api.Refused.Errorf("a session holds at most %d MiB of variables and functions"+unchanged, MaxSessionBytes>>20)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.agent(agent)
	former := a.sessions[name]
	if (former == nil || saved.size > former.size) && t.sessionBytes()+saved.size > MaxSessionsBytes {
		return api.Refused.Errorf("the conclave's sessions hold %d MiB, which is the limit"+unchanged, MaxSessionsBytes>>20)
	}
	if former == nil && len(a.sessions) >= MaxAgentSessions {
		a.dropIdlestSession()
	}
	a.sessions[name] = saved
	return nil
}

func (t *Table) sessionBytes() (total int) {
	for _, a := range t.agents {
		for _, s := range a.sessions {
			total += s.size
		}
	}
	return total
}

func (a *agent) dropIdlestSession() {
	var idlest string
	for name, s := range a.sessions {
		if idlest == "" || s.used.Before(a.sessions[idlest].used) {
			idlest = name
		}
	}
	delete(a.sessions, idlest)
}

func (a *agent) expireSessions(now time.Time) {
	maps.DeleteFunc(a.sessions, func(_ string, s *session) bool { return now.Sub(s.used) > MaxSessionIdle })
}
