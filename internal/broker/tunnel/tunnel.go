// Package tunnel is the far end of a command's connection to a host that the gate has allowed.
//
// [Dialer.Dial] connects, to a checked address alone. [Relay] carries the bytes, and refuses a TLS name
// or a Host header that is not the host's.
//
// It does not see into TLS, so it does not stop a server that answers for another name there.
package tunnel

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"wardgate/internal/api"
	"wardgate/policy"
)

const (
	// DialTimeout bounds the lookup of a name and the connection to it.
	DialTimeout = 30 * time.Second
	// ownAddressesAge is how long the list of this host's addresses is used.
	ownAddressesAge = time.Second
)

// Dialer makes connections. The zero value is ready to use.
type Dialer struct {
	mu     sync.Mutex
	own    []netip.Addr
	listed time.Time
}

// Dial connects to host. Each address is checked as its socket is about to connect, so no second lookup
// can give another. Errors are of type *api.Error.
func (d *Dialer) Dial(ctx context.Context, host policy.Host, rules *policy.Policy) (*net.TCPConn, error) {
	own, err := d.ownAddresses()
	if err != nil {
		return nil, api.Failed.Errorf("%s: the broker cannot list its own addresses: %v", host, err)
	}
	dialer := net.Dialer{Timeout: DialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		parsed, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return rules.CheckAddress(host, parsed.Addr(), own)
	}}
	conn, err := dialer.DialContext(ctx, "tcp", host.String())
	if err != nil {
		return nil, failure(host, err)
	}
	return conn.(*net.TCPConn), nil
}

func (d *Dialer) ownAddresses() ([]netip.Addr, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.listed) < ownAddressesAge {
		return d.own, nil
	}
	blocks, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	d.own, d.listed = nil, time.Now()
	for _, block := range blocks {
		if prefix, err := netip.ParsePrefix(block.String()); err == nil {
			d.own = append(d.own, prefix.Addr())
		}
	}
	return d.own, nil
}

// failure words an error for the agent, without the addresses of the broker and its name server.
func failure(host policy.Host, err error) error {
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		return api.Refused.Errorf("refused: %w", refusal)
	}
	why := "the connection failed"
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		why = "no such host"
	} else if ok {
		why = "the broker could not look the name up"
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		why = errno.Error()
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		why = "it did not answer in " + DialTimeout.String()
	}
	return api.Upstream.Errorf("%s: %s", host, why)
}
