package policy

import (
	"net/netip"
	"slices"
)

// addressClass says what a list must hold for a connection to reach an address.
type addressClass int

const (
	publicAddress  addressClass = iota
	privateAddress              // an exact entry, by name or by address
	localAddress                // an entry by address
)

var (
	// Beside what package netip knows: "this network", the reserved block with the broadcast address, and
	// the addresses outside the link-local block at which clouds serve a machine its credentials.
	localBlocks = prefixes("0.0.0.0/8", "240.0.0.0/4", "::/96",
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128")
	// Shared address space, which overlay networks use; IETF assignments; site-local; local NAT64.
	privateBlocks = prefixes("100.64.0.0/10", "192.0.0.0/24", "fec0::/10", "64:ff9b:1::/48")

	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix {
	blocks := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		blocks[i] = netip.MustParsePrefix(text)
	}
	return blocks
}

// classOf classifies an address. own lists those of the broker's host.
func classOf(address netip.Addr, own []netip.Addr) addressClass {
	bytes := address.As16()
	switch {
	case nat64.Contains(address):
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(address) && !slices.Contains(own, address):
		address = netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	holds := func(block netip.Prefix) bool { return block.Contains(address) }
	switch {
	case !address.IsGlobalUnicast(), slices.ContainsFunc(localBlocks, holds), slices.Contains(own, address):
		return localAddress
	case address.IsPrivate(), slices.ContainsFunc(privateBlocks, holds):
		return privateAddress
	}
	return publicAddress
}
