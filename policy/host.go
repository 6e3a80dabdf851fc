package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// The limits of DNS.
const (
	maxHostName  = 253
	maxHostLabel = 63
)

// Host is where a connection goes, in the one form that is checked, shown and dialled.
type Host struct {
	Name string // in lower case, without a last dot; or an IP address, without brackets
	Port uint16
}

// ParseHost reads NAME:PORT.
func ParseHost(text string) (Host, error) {
	pattern, err := ParseHostPattern(text)
	switch {
	case err != nil:
		return Host{}, err
	case pattern.wild:
		return Host{}, errors.New("a host's name has no *")
	case pattern.Port == 0:
		return Host{}, errors.New("it has no port")
	}
	return pattern.Host, nil
}

func (h Host) String() string { return net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port))) }

// IsNamed reports whether text, a TLS name or a Host header, names h. It need not give the port.
func (h Host) IsNamed(text string) bool {
	other, err := ParseHostPattern(text)
	return err == nil && !other.wild && other.Name == h.Name && (other.Port == 0 || other.Port == h.Port)
}

// HostPattern is an entry of a list of hosts: NAME, *.NAME, * or an address, with or without a port.
type HostPattern struct {
	Host      // Port is 0 if none is given
	wild bool // Name is the end of the names that match, with its dot
}

// ParseHostPattern reads an entry.
func ParseHostPattern(text string) (HostPattern, error) {
	var p HostPattern
	if strings.Contains(text, "/") {
		return p, errors.New("give a name or one address, as in example.com or example.com:22, and no URL or range")
	}
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name = text
		if inner, bracketed := strings.CutPrefix(text, "["); bracketed && strings.HasSuffix(inner, "]") {
			name = strings.TrimSuffix(inner, "]")
		}
	} else if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return p, errors.New("a port is a number from 1 to 65535")
	} else {
		p.Port = uint16(number)
	}
	if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" {
		p.Name = address.Unmap().String()
		return p, nil
	}
	if name == "*" {
		p.wild = true
		return p, nil
	}
	name, p.wild = strings.CutPrefix(strings.TrimSuffix(name, "."), "*.")
	if err := checkHostName(name); err != nil {
		return p, err
	}
	p.Name = strings.ToLower(name)
	if p.wild {
		p.Name = "." + p.Name
	}
	return p, nil
}

func checkHostName(name string) error {
	const characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	if len(name) > maxHostName {
		return fmt.Errorf("a host's name has at most %d characters", maxHostName)
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		switch {
		case strings.Contains(last, "*"):
			return errors.New("a * stands only at the start, as in *.example.com")
		case last == "" || len(last) > maxHostLabel || strings.Trim(last, characters) != "":
			return errors.New("a host's name has letters, digits and - between its dots; write others in the xn-- form")
		}
	}
	// Resolvers read 127.1, 2130706433 and 0x7f000001 as addresses.
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(strings.ToLower(last), "0x") {
		return errors.New("write an IPv4 address as four decimal numbers")
	}
	return nil
}

// IsWild reports whether p has a *.
func (p HostPattern) IsWild() bool { return p.wild }

// Matches reports whether p lists h. With no port, it lists 80 and 443.
func (p HostPattern) Matches(h Host) bool {
	return p.matchesName(h.Name) && (p.Port == h.Port || p.Port == 0 && h.IsWeb())
}

// IsWeb reports whether h has the port of HTTP or HTTPS.
func (h Host) IsWeb() bool { return h.Port == 80 || h.Port == 443 }

func (p HostPattern) matchesName(name string) bool {
	return name == p.Name || p.wild && strings.HasSuffix(name, p.Name)
}

// Entry is how a list of hosts names h.
func (h Host) Entry() string {
	if h.IsWeb() {
		return h.Name
	}
	return h.String()
}

// CheckTLSName refuses a handshake for another name, by which one server could be made to answer for another.
// A handshake with an address has no name. Its error is a [*Refusal].
func (h Host) CheckTLSName(name string) error {
	if _, err := netip.ParseAddr(h.Name); h.IsNamed(name) || name == "" && err == nil {
		return nil
	}
	return &Refusal{Reason: fmt.Sprintf("%s: the TLS name %.300q is not the host's", h, name), Hint: HintOneHost}
}

// HintOneHost is the hint for a connection that names a second host.
const HintOneHost = "connect to the host that you mean, by its own name"
