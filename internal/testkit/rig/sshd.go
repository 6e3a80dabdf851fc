package rig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
)

// The account's login shell starts each command. With this HOME it finds no start-up file of the
// user's, and with this SHLVL bash does not read the system's either.
const sshdConfig = `
HostKey $DIR/key
HostKey $DIR/other-key
AuthorizedKeysFile $DIR/key.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
SetEnv HOME=$DIR SHLVL=1
ListenAddress `

// privilegeDir is where an sshd that runs as root confines its children. Its service would make it.
const privilegeDir = "/run/sshd"

// SSHD is a throwaway sshd. The file named key, also in SSH_LOGIN, is both its own key and the one that it admits.
type SSHD struct {
	*Process
	Host, Port, User string
	KnownHost        string // a line of known_hosts
}

// StartSSHD starts an sshd on addr.
func (r *Rig) StartSSHD(addr string) (*SSHD, error) {
	program, err := FindServer("sshd")
	if err != nil {
		return nil, err
	}
	account, err := user.Current()
	if err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		err = os.MkdirAll(privilegeDir, 0o755)
	}
	generate := func(kind, name string) error {
		return exec.Command("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", filepath.Join(r.Dir, name)).Run()
	}
	if err := errors.Join(err, r.Write("sshd_config", sshdConfig+addr+"\n"),
		generate("ed25519", "key"), generate("ecdsa", "other-key")); err != nil {
		return nil, err
	}
	private, privateErr := os.ReadFile(filepath.Join(r.Dir, "key"))
	public, publicErr := os.ReadFile(filepath.Join(r.Dir, "key.pub"))
	if err := errors.Join(privateErr, publicErr); err != nil {
		return nil, err
	}
	r.Keys["SSH_LOGIN"] = string(private)
	s := &SSHD{User: account.Username}
	s.Host, s.Port, _ = net.SplitHostPort(addr)
	s.KnownHost = fmt.Sprintf("[%s]:%s %s", s.Host, s.Port, strings.TrimSpace(string(public)))
	cmd := exec.Command(program, "-D", "-e", "-f", filepath.Join(r.Dir, "sshd_config"))
	if s.Process, err = r.Start("sshd", cmd); err != nil {
		return nil, err
	}
	return s, s.AwaitLog("listening")
}

// KillTree is like Kill, and also ends the processes below p. It needs Linux.
func (p *Process) KillTree() {
	select {
	case <-p.Exited:
		return
	default:
	}
	_ = p.Signal(syscall.SIGSTOP) // so that it starts no more; it may have ended meanwhile
	for _, below := range Descendants(p.Pid) {
		_ = syscall.Kill(below.Pid, syscall.SIGKILL) // the same
	}
	p.Kill()
}
