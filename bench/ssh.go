package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

// The account's login shell starts each command. With this HOME it finds no start-up file of the
// user's, and with this SHLVL bash does not read the system's either.
const sshdConfig = `
ListenAddress $ADDR
HostKey $DIR/key
AuthorizedKeysFile $DIR/key.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
SetEnv HOME=$DIR SHLVL=1
`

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

// privilegeDir is where an sshd that runs as root confines its children. Its service would make it.
const privilegeDir = "/run/sshd"

// startSSH starts a throwaway sshd as the system's broker, and the shared connection to it as its daemon.
func (b *bench) startSSH() (*system, error) {
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		if sshd, err = exec.LookPath("/usr/sbin/sshd"); err != nil {
			return nil, errors.New("there is no sshd")
		}
	}
	if os.Geteuid() == 0 && os.Mkdir(privilegeDir, 0o755) == nil {
		defer os.Remove(privilegeDir) // it is needed only to sign in
	}
	s, err := b.prepare("", nil)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(s.Addr)
	if err := errors.Join(s.Write("sshd_config", sshdConfig), s.Write("ssh_config", fmt.Sprintf(sshConfig, host, port)),
		exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(s.Dir, "key")).Run()); err != nil {
		return nil, err
	}
	if s.Broker, err = s.Start("sshd",
		exec.Command(sshd, "-D", "-e", "-f", filepath.Join(s.Dir, "sshd_config"))); err != nil {
		return nil, err
	}
	if err := s.Broker.AwaitLog("listening"); err != nil {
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
