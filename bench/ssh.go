package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

const sshConfig = `
HostName %s
Port %s
IdentityFile $DIR/key
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile $DIR/known_hosts
StrictHostKeyChecking accept-new
BatchMode yes
ControlPath $DIR/shared
`

// startSSH starts a throwaway sshd as the system's broker, and the shared connection to it as its daemon.
func (b *bench) startSSH() (*system, error) {
	s, err := b.prepare("", nil)
	if err != nil {
		return nil, err
	}
	sshd, err := s.StartSSHD(s.Addr)
	if err != nil {
		return nil, err
	}
	s.Broker = sshd.Process
	if err := s.Write("ssh_config", fmt.Sprintf(sshConfig, sshd.Host, sshd.Port)); err != nil {
		return nil, err
	}
	if s.Daemon, err = s.Start("ssh", s.ssh("-M", "-N", "host")); err != nil {
		return nil, err
	}
	if err := s.Daemon.Await(func() bool { return s.ssh("-O", "check", "host").Run() == nil }); err != nil {
		return nil, err
	}
	return s, process(s.ssh("host", "true"), nil, exactly(nil))() // the account may have no shell
}

func (s *system) ssh(args ...string) *exec.Cmd {
	return exec.Command("ssh", append([]string{"-F", filepath.Join(s.Dir, "ssh_config")}, args...)...)
}
