package gate

import (
	"context"
	"path"
	"sync"

	"wardgate/internal/api"
)

const (
	// maxKnownDirs bounds the directories that a broker remembers. It then starts anew, and asks the daemons.
	maxKnownDirs = 4096
	maxDirLength = 4096 // PATH_MAX
)

// knownDirs spares most calls the question to the daemon, which is what keeps the directory of a DirSession.
type knownDirs struct {
	mu   sync.Mutex
	dirs map[dirSession]string
}

type dirSession struct{ agent, conclave, name string }

func (k *knownDirs) get(session dirSession) (dir string, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	dir, known = k.dirs[session]
	return dir, known
}

func (k *knownDirs) set(session dirSession, dir string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.dirs == nil || len(k.dirs) >= maxKnownDirs {
		k.dirs = map[dirSession]string{}
	}
	k.dirs[session] = dir
}

// carryDir gives a request the directory that its DirSession has reached. From here on the request names that
// directory itself, so rules, grants, the approver and the record see it as they would a caller's own.
func (t *task) carryDir(ctx context.Context) error {
	req := &t.req
	if req.DirSession == "" || req.Resume || req.Attach != nil {
		return nil
	}
	if req.Session != "" || !api.FollowsSession(req.Tool) || checkID(req.DirSession) != nil {
		return api.Usage.Errorf("dir_session is a name like an id, for a line or a file tool that has no session")
	}
	if req.Cwd != "" || path.IsAbs(req.Path) {
		return nil
	}
	dir, known := t.gate.dirs.get(t.dirSession())
	if !known || t.setup.Server.DatabaseURL != "" { // another broker may have taken the last call
		conclave, hello := t.gate.findConclave(ctx, t.setup.Config, req.Conclave)
		if hello == nil || !conclave.Agents.Admits(t.caller.Agent) {
			return nil // the next step refuses it
		}
		_, found := t.gate.find(ctx, req.Conclave, t.caller.Agent, api.JobArgs{Session: req.DirSession})
		if found.Cause == api.Unavailable {
			return api.Unavailable.Errorf("did not start: the conclave did not tell the directory; try again in a moment")
		}
		dir = found.Dir
	}
	req.Cwd, req.Carried = t.noteDir(dir), true
	return nil
}

func (t *task) dirSession() dirSession {
	return dirSession{t.caller.Agent, t.req.Conclave, t.req.DirSession}
}

// noteDir takes a daemon's word on the directory of the request's DirSession, and returns it as a Cwd.
func (t *task) noteDir(dir string) string {
	if dir == "." || len(dir) > maxDirLength {
		dir = ""
	}
	t.gate.dirs.set(t.dirSession(), dir)
	t.result.Dir = t.mask(dir)
	return dir
}

// Admit returns why the caller may not act now, such as a lock.
func (g *Gate) Admit(ctx context.Context, caller Caller) error {
	state, err := g.state(ctx)
	if err != nil {
		return err
	}
	return g.admit(g.Config(), state, caller)
}
