package adapter

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"wardgate/internal/conffile"
)

// trust sets how the host's key is checked.
func (r *remote) trust(spec SSHSpec) error {
	switch {
	case spec.InsecureSkipVerify:
		r.config.HostKeyCallback = ssh.InsecureIgnoreHostKey()
		return nil
	case spec.KnownHostsFile != "":
		return conffile.At(r.trustFile(spec.KnownHostsFile), "ssh", "known_hosts_file")
	}
	return conffile.At(r.trustLines(spec.KnownHost), "ssh", "known_host")
}

// trustLines pins the keys in the lines. They stand in the endpoint's own block, so their host names do not matter.
func (r *remote) trustLines(lines string) error {
	var pinned [][]byte
	for line := range strings.Lines(lines) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		marker, _, key, _, _, err := ssh.ParseKnownHosts([]byte(line))
		if err != nil || marker != "" {
			return errors.New("is not a line such as ssh-keyscan prints: HOST TYPE KEY")
		}
		pinned = append(pinned, key.Marshal())
		r.askFor(key)
	}
	r.config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if !slices.ContainsFunc(pinned, func(known []byte) bool { return bytes.Equal(known, key.Marshal()) }) {
			return fmt.Errorf("the host's key %s is not the one in known_host", ssh.FingerprintSHA256(key))
		}
		return nil
	}
	return nil
}

func (r *remote) trustFile(name string) error {
	check, err := knownhosts.New(name)
	if err != nil {
		return err
	}
	r.config.HostKeyCallback = check
	// The error for a key that no host has lists the keys that the file holds for this one.
	nobody, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return err
	}
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](check(r.address, &net.TCPAddr{}, nobody)); ok {
		for _, known := range mismatch.Want {
			r.askFor(known.Key)
		}
	}
	return nil
}

// askFor has the host show a key of a known key's type. It has several, and would choose by another order.
func (r *remote) askFor(key ssh.PublicKey) {
	algorithms := []string{key.Type()}
	if key.Type() == ssh.KeyAlgoRSA {
		algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	r.config.HostKeyAlgorithms = append(r.config.HostKeyAlgorithms, algorithms...)
}
