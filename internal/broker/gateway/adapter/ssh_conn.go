package adapter

import (
	"time"

	"golang.org/x/crypto/ssh"
)

// maxSpareAge is how long a session that was opened ahead counts as proof that its connection works.
// A command sent into a connection that has silently died could not be told from one that ran.
const maxSpareAge = 10 * time.Second

// sshConn is a signed-in connection. It opens the next session while a command runs, which saves a round trip.
type sshConn struct {
	*ssh.Client
	ended chan struct{}
	spare chan spareSession // holds one, once it has been opened or has failed to
}

type spareSession struct {
	session *ssh.Session
	err     error
	opened  time.Time
}

func newSSHConn(client *ssh.Client) *sshConn {
	c := &sshConn{Client: client, ended: make(chan struct{}), spare: make(chan spareSession, 1)}
	go func() {
		defer close(c.ended)
		_ = client.Wait() // the next session fails, and says why
	}()
	c.openSpare()
	return c
}

func (c *sshConn) openSpare() {
	go func() {
		session, err := c.NewSession()
		c.spare <- spareSession{session, err, time.Now()}
	}()
}

// session returns a session that has run nothing. Call openSpare before the next call.
func (c *sshConn) session() (*ssh.Session, error) {
	spare := <-c.spare
	if spare.err != nil {
		return c.NewSession() // the host may allow one session at a time
	}
	select {
	case <-c.ended:
	default:
		if time.Since(spare.opened) < maxSpareAge {
			return spare.session, nil
		}
	}
	spare.session.Close()
	return c.NewSession()
}
