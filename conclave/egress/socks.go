package egress

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// From RFC 1928, and from RFC 1929 for the password.
const (
	socksVersion = 5

	methodPassword = 2
	methodNone     = 0xff // no acceptable method
	authVersion    = 1

	commandConnect = 1

	addressIPv4 = 1
	addressName = 3
	addressIPv6 = 4

	replySucceeded           = 0
	replyNotAllowed          = 2
	replyHostUnreachable     = 4
	replyCommandNotSupported = 7
)

func (c *client) serveSOCKS() {
	in := &socksReader{in: c.in}
	in.bytes(1)
	if !slices.Contains(in.counted(), methodPassword) {
		c.send(socksVersion, methodNone)
		return
	}
	c.send(socksVersion, methodPassword)
	in.bytes(1)
	in.counted() // the user
	if !c.admit(string(in.counted())) {
		c.send(authVersion, 1)
		return
	}
	c.send(authVersion, 0)
	request := in.bytes(4)
	name := in.address(request[3])
	port := binary.BigEndian.Uint16(in.bytes(2))
	if in.err != nil {
		return
	}
	if request[1] != commandConnect {
		c.reply(replyCommandNotSupported)
		return
	}
	u, err := c.dial(net.JoinHostPort(name, strconv.Itoa(int(port))))
	switch {
	case err == nil:
		c.reply(replySucceeded)
		c.tunnel(u)
	case isRefusal(err):
		c.reply(replyNotAllowed)
	default:
		c.reply(replyHostUnreachable)
	}
}

func (c *client) send(message ...byte) {
	_, _ = c.conn.Write(message) // if the client has left, so says the next read
}

func (c *client) reply(code byte) { c.send(socksVersion, code, 0, addressIPv4, 0, 0, 0, 0, 0, 0) }

// socksReader reads fields. After its first error it gives zeros.
type socksReader struct {
	in  io.Reader
	err error
}

func (r *socksReader) bytes(n int) []byte {
	field := make([]byte, n)
	if r.err == nil {
		_, r.err = io.ReadFull(r.in, field)
	}
	return field
}

// counted reads a field that begins with its length.
func (r *socksReader) counted() []byte { return r.bytes(int(r.bytes(1)[0])) }

func (r *socksReader) address(kind byte) string {
	switch kind {
	case addressIPv4:
		return netip.AddrFrom4([4]byte(r.bytes(4))).String()
	case addressIPv6:
		return netip.AddrFrom16([16]byte(r.bytes(16))).String()
	case addressName:
		return string(r.counted())
	}
	return ""
}
