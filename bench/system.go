package main

import (
	"errors"
	"os"
	"path/filepath"

	"wardgate/internal/testkit/rig"
)

// agents begins every config.
const agents = "agents: [{id: coder, key_env: AGENT_KEY}]\n"

// readOnlyConfig runs what has no side effects.
const readOnlyConfig = agents + `
conclaves:
  code: {key_env: CODE_KEY, cwd: $WORKSPACE, approvals: {mode: deny-side-effects}}
`

// system is a broker with its daemons.
type system struct {
	*rig.Rig
	agent, admin *client
}

// files are a workspace's contents, by name.
type files map[string][]byte

// prepare lays out a system of the programs in bin, and starts nothing.
func (b *bench) prepare(bin string, workspace files) (*system, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return nil, err
	}
	r, err := rig.New(bin, dir)
	if err != nil {
		return nil, err
	}
	b.later(func() { r.Close() })
	s := &system{r, b.client(r.Addr, r.Key("AGENT_KEY")), b.client(r.Addr, r.Key("ADMIN_KEY"))}
	return s, s.put(workspace)
}

func (s *system) put(workspace files) (err error) {
	for name, content := range workspace {
		path := filepath.Join(s.Workspace, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
	}
	return err
}

// start starts the broker, and a daemon for the conclave named code.
func (s *system) start(config, daemon string) error {
	if err := s.Configure(config); err != nil {
		return err
	}
	if err := s.StartBroker(); err != nil {
		return err
	}
	return s.StartDaemon("code", daemon)
}

// launch prepares and starts a system.
func (b *bench) launch(bin, config string, workspace files) (*system, error) {
	s, err := b.prepare(bin, workspace)
	if err != nil {
		return nil, err
	}
	return s, s.start(config, "")
}

// exec is an op that runs a line through wardgate-cli.
func (s *system) exec(line string, stdout check) op {
	return process(s.CLI("exec", "code", line), nil, stdout)
}

// post is an op that runs a line through the JSON API.
func (s *system) post(line string, stdout check) op {
	return s.agent.request("POST", "/conclaves/code/exec", encode(object{"raw": line}), replying(stdout))
}

// peerBin returns a folder that has the AGPL Wardgate's programs under our names.
func (b *bench) peerBin() (string, error) {
	peer, err := filepath.Abs(b.peer)
	if err != nil {
		return "", err
	}
	bin, err := os.MkdirTemp(b.dir, "peer")
	for ours, theirs := range map[string]string{
		"wardgate":     "wardgate",
		"wardgate-cli": "wardgate-cli",
		"conclave":     "wardgate-exec",
	} {
		_, missing := os.Stat(filepath.Join(peer, theirs))
		err = errors.Join(err, missing, os.Symlink(filepath.Join(peer, theirs), filepath.Join(bin, ours)))
	}
	return bin, err
}
