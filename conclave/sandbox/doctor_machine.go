package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

const (
	neighbourAgent = "\x00neighbour" // whose machine the doctor's commands try to reach
	neighbourFile  = "neighbour"     // in that agent's /tmp
)

// machineTrials are those of the isolation in use. The neighbour's process lasts until ctx ends.
func (c *testbed) machineTrials(ctx context.Context) ([]trial, error) {
	if c.pool.Isolation() == IsolationNone {
		return nil, nil
	}
	trials := []trial{
		{name: "commands can write to /tmp", attempt: "create", target: tmpDir, allowed: true},
		{name: "commands can write to /dev/shm", attempt: "create", target: shmDir, allowed: true},
		{name: "commands can open a terminal", attempt: "terminal", allowed: true},
		{name: "commands can listen and connect on a loopback", attempt: "loopback", allowed: true},
		{name: "a read-only command has no loopback", attempt: "loopback", readOnly: true},
	}
	if c.pool.Isolation() == IsolationContainer {
		return trials, nil
	}
	below, err := os.MkdirTemp(tmpDir, "doctor")
	if err != nil {
		return nil, err
	}
	c.folders = append(c.folders, below)
	listener, err := c.pool.Listen(neighbourAgent, 0)
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, listener)
	own, _ := os.Readlink(ownPidNamespace) // namespaces need /proc
	_, tmp := c.pool.homes.of(neighbourAgent)
	c.folders = append(c.folders, filepath.Dir(tmp))
	err = c.startNeighbour(ctx)
	for _, file := range []string{below + "/file", tmp + "/" + neighbourFile} {
		err = errors.Join(err, os.WriteFile(file, nil, 0o600), c.pool.Give(file))
	}
	last := trial{name: "no signal ends the agent's machine", attempt: "signal-init", target: own, allowed: true}
	if c.pool.config.Backend == BackendGvisor { // the keeper is outside that kernel
		last = trial{name: "commands run on gVisor's kernel", attempt: "kernel", target: kernelVersion(), allowed: true}
	}
	return append(trials, []trial{
		{name: "no reading the host's /tmp", attempt: "read", target: below + "/file"},
		{name: "no reading another agent's /tmp", attempt: "read", target: tmpDir + "/" + neighbourFile},
		{name: "no reaching another agent's loopback", attempt: "tcp", target: listener.Addr().String()},
		{name: "no seeing the host's or another agent's processes", attempt: "processes"},
		{
			name:     "a read-only command cannot write to a root below /tmp",
			attempt:  "write",
			target:   below + "/file",
			root:     below,
			readOnly: true,
		},
		last,
	}...), errors.Join(err, c.pool.Give(below))
}

func (c *testbed) startNeighbour(ctx context.Context) error {
	w, err := c.pool.Lease(ctx, Rights{Agent: neighbourAgent})
	if err != nil {
		return err
	}
	self, err := executable()
	if err == nil {
		_, err = w.start(&command{Path: self, Argv: []string{probeName, "linger", ""}, Dir: "/"}, nil).Pid()
	}
	return err
}
