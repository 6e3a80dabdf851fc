package rig

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"time"
)

const dovecotConfig = `
base_dir = HOME/run
state_dir = HOME/run
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
ssl_cert = <$DIR/cert.pem
ssl_key = <$DIR/key.pem
disable_plaintext_auth = no
auth_failure_delay = 0
mail_location = maildir:HOME/mail:LAYOUT=fs:UTF-8
mail_fsync = never
default_internal_user = USER
default_internal_group = GROUP
default_login_user = USER
first_valid_uid = 1
passdb {
  driver = static
  args = password=PASSWORD
}
userdb {
  driver = static
  args = uid=USER gid=GROUP home=HOME/mail
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = PLAIN
  }
  inet_listener imaps {
    port = SECURE
  }
}
`

// Dovecot is a real IMAP server with one mailbox, which any user opens with the password in MAIL_LOGIN.
type Dovecot struct {
	Addr, TLSAddr string
	rig           *Rig
	home          string // outside the rig's folder, which the server's account may not enter
	account       *user.User
	delivered     int
	process       *Process
}

// FindServer looks for a program on PATH, and then where Debian keeps servers.
func FindServer(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return exec.LookPath("/usr/sbin/" + name)
}

// NewDovecot lays out a server with the certificate of [Rig.Certify]. The caller must call Remove.
func (r *Rig) NewDovecot() (d *Dovecot, err error) {
	d = &Dovecot{rig: r}
	d.account, err = user.Current()
	if os.Geteuid() == 0 {
		d.account, err = user.Lookup("nobody") // Dovecot reads no mail as root
	}
	if err != nil {
		return nil, err
	}
	if d.Addr, err = FreeAddr(); err != nil {
		return nil, err
	}
	if d.TLSAddr, err = FreeAddr(); err != nil {
		return nil, err
	}
	r.Keys["MAIL_LOGIN"] = "sam@example.com:" + r.Key("MAIL_PASSWORD")
	d.home, err = os.MkdirTemp("", "dovecot-")
	return d, err
}

// Deliver adds messages to a folder, before the server starts. Their UIDs follow their order.
func (d *Dovecot) Deliver(folder string, sources ...string) error {
	dir := filepath.Join(d.home, "mail", strings.TrimPrefix(folder, "INBOX"))
	for _, name := range []string{"cur", "new", "tmp"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o755); err != nil {
			return err
		}
	}
	for _, source := range sources {
		d.delivered++
		name := fmt.Sprintf("%d.M1.rig:2,", 1_700_000_000+d.delivered)
		if err := os.WriteFile(filepath.Join(dir, "cur", name), []byte(source), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Orders makes n short messages, a minute apart from the start of 2026 on, with the subjects "Order 1" and so on.
func Orders(n int) []string {
	sources := make([]string, n)
	for i := range sources {
		date := time.Date(2026, 1, 1, 0, i, 0, 0, time.UTC).Format(time.RFC1123Z)
		sources[i] = fmt.Sprintf("From: Shop <shop@example.com>\r\nTo: sam@example.com\r\nSubject: Order %d\r\n"+
			"Date: %s\r\n\r\nIt is on its way.\r\n", i+1, date)
	}
	return sources
}

// Start starts the server, with settings added to its config.
func (d *Dovecot) Start(settings string) error {
	program, err := FindServer("dovecot")
	if err != nil {
		return err
	}
	group, err := user.LookupGroupId(d.account.Gid)
	if err != nil {
		return err
	}
	_, plain, _ := net.SplitHostPort(d.Addr)
	_, secure, _ := net.SplitHostPort(d.TLSAddr)
	config := strings.NewReplacer("HOME", d.home, "USER", d.account.Username, "GROUP", group.Name,
		"PASSWORD", d.rig.Key("MAIL_PASSWORD"), "PLAIN", plain, "SECURE", secure).Replace(dovecotConfig)
	if err := cmp.Or(d.rig.Write("dovecot.conf", config+settings+"\n"), d.Deliver("INBOX"),
		exec.Command("chown", "-R", d.account.Uid+":"+d.account.Gid, d.home).Run()); err != nil {
		return err
	}
	cmd := exec.Command(program, "-F", "-c", filepath.Join(d.rig.Dir, "dovecot.conf"))
	if d.process, err = d.rig.Start("dovecot", cmd); err != nil {
		return err
	}
	return d.process.AwaitLog("starting up")
}

// Remove ends the server with all its processes, and removes its mail.
func (d *Dovecot) Remove() error {
	if d.process != nil {
		d.process.KillTree()
	}
	return os.RemoveAll(d.home)
}
