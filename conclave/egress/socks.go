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

	methodNoAuthentication = 0
	methodPassword         = 2
	methodNoneAcceptable   = 0xff
	authVersion            = 1

	commandConnect = 1

	addressIPv4 = 1
	addressName = 3
	addressIPv6 = 4

	replySucceeded           = 0
	replyNotAllowed          = 2
	replyHostUnreachable     = 4
	replyCommandNotSupported = 7
)

// greetSOCKS reports whether the client is admitted.
func (c *client) greetSOCKS(in *socksReader) bool {
	in.bytes(1)
	if !slices.Contains(in.counted(), methodPassword) {
		if !c.admit("") {
			c.send(socksVersion, methodNoneAcceptable)
			return false
		}
		c.send(socksVersion, methodNoAuthentication)
		return true
	}
	c.send(socksVersion, methodPassword)
	in.bytes(1)
	in.counted() // the user
	if !c.admit(string(in.counted())) {
		c.send(authVersion, 1)
		return false
	}
	c.send(authVersion, 0)
	return true
}

func (c *client) serveSOCKS() {
	in := &socksReader{in: c.in}
	if !c.greetSOCKS(in) {
		return
	}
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
