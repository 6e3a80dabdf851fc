package brokercli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"wardgate/internal/broker/admin"
)

type forwardCmd struct {
	Agent    string `arg:"" help:"The agent's id."`
	Conclave string `arg:"" help:"The conclave's name."`
	Port     uint16 `arg:"" help:"The port on which one of the agent's jobs listens."`
	Local    uint16 `help:"The port to open on this host's loopback. Default: the same, or a free one if that is taken."`
}

func (c *forwardCmd) Run(ctx context.Context, p *program) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	probe, err := c.dial(ctx, p)
	if err != nil {
		return err
	}
	probe.Close()
	listener, err := listenOnLoopback(cmp.Or(c.Local, c.Port))
	if err != nil && c.Local == 0 {
		listener, err = listenOnLoopback(0)
	}
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	p.printf("http://%s leads to port %d of %s on %s, until Ctrl-C.\n", listener.Addr(), c.Port, c.Agent, c.Conclave)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			if revoked, ok := errors.AsType[revokedError](context.Cause(ctx)); ok {
				return revoked
			}
			return nil
		} else if err != nil {
			return err
		}
		go c.join(ctx, p, conn, end)
	}
}

func listenOnLoopback(port uint16) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
}

// join copies both ways between a local connection and a new one to the job, until the job's side ends.
// It calls end if the operator has been revoked.
func (c *forwardCmd) join(ctx context.Context, p *program, local net.Conn, end context.CancelCauseFunc) {
	defer local.Close()
	remote, err := c.dial(ctx, p)
	if revoked, ok := errors.AsType[revokedError](err); ok {
		end(revoked)
		return
	}
	if err != nil {
		p.say(err.Error())
		return
	}
	defer remote.Close()
	go func() {
		_, err := io.Copy(remote, local)
		if half, ok := remote.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			remote.Close()
		}
	}()
	_, _ = io.Copy(local, remote) // either end may hang up, as on any connection
}

// dial connects to the job through the broker. It finds the broker anew each time, since that may have restarted.
func (c *forwardCmd) dial(ctx context.Context, p *program) (io.ReadWriteCloser, error) {
	client, err := p.admin()
	if err != nil {
		return nil, err
	}
	address := fmt.Sprintf("%s%s/agents/%s/forward/%s/%d", strings.TrimSuffix(client.url, "/"), admin.Prefix,
		url.PathEscape(c.Agent), url.PathEscape(c.Conclave), c.Port)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", admin.ForwardProtocol)
	client.http.Timeout = 0
	resp, err := client.send(req, http.StatusSwitchingProtocols) //nolint:bodyclose // it is the connection
	if err != nil {
		return nil, err
	}
	return resp.Body.(io.ReadWriteCloser), nil // as package http promises for this status
}
