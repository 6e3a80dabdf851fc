package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"wardgate/internal/broker/store"
)

// The files in the state directory. Keys are trusted from there, never from the database.
const (
	KeyFile     = "audit.key" // the private key, as PKCS #8 in PEM
	TrustedFile = "audit.pub" // public keys: this broker's, present and past, and those that an operator added
)

// KeyPrefix starts the text form of a public key. Base64 follows.
const KeyPrefix = "ed25519:"

// ErrUntrusted means that something was signed with a key that the verifier was not given.
var ErrUntrusted = errors.New("it is signed with a key that is not trusted")

// Keys is a set of trusted public keys, by id.
type Keys map[string]ed25519.PublicKey

// keyID names a key, and the chain that it signs.
func keyID(key ed25519.PublicKey) string { return digest(key)[:16] }

// ParseKeys reads public keys, one a line. Text after a # is a comment.
func ParseKeys(text string) (Keys, error) {
	keys := Keys{}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		encoded, ok := strings.CutPrefix(line, KeyPrefix)
		key, err := base64.StdEncoding.DecodeString(encoded)
		if !ok || err != nil || len(key) != ed25519.PublicKeySize {
			return nil, fmt.Errorf("line %d is not a public key in UTF-8 text, as `wardgate audit key` prints them (%s...)",
				i+1, KeyPrefix)
		}
		keys[keyID(key)] = key
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no public key")
	}
	return keys, nil
}

// String writes the keys as ParseKeys reads them.
func (keys Keys) String() string {
	var b strings.Builder
	for _, id := range slices.Sorted(maps.Keys(keys)) {
		fmt.Fprintf(&b, "%s%s # %s\n", KeyPrefix, base64.StdEncoding.EncodeToString(keys[id]), id)
	}
	return b.String()
}

// ReadKeys reads a file of public keys.
func ReadKeys(path string) (Keys, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	keys, err := ParseKeys(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// TrustedKeys returns the keys that a state directory trusts.
func TrustedKeys(dir string) (Keys, error) { return ReadKeys(filepath.Join(dir, TrustedFile)) }

// Trust adds to the keys that a state directory trusts.
func Trust(dir string, more Keys) error {
	keys, err := TrustedKeys(dir)
	if errors.Is(err, os.ErrNotExist) {
		keys = Keys{}
	} else if err != nil {
		return err
	}
	before := len(keys)
	maps.Copy(keys, more)
	if len(keys) == before {
		return nil
	}
	return store.ReplaceFile(filepath.Join(dir, TrustedFile), []byte(keys.String()))
}

// Signer is a broker's private key.
type Signer struct {
	private ed25519.PrivateKey
	chain   string
}

func newSigner(private ed25519.PrivateKey) *Signer {
	return &Signer{private, keyID(private.Public().(ed25519.PublicKey))}
}

// Public returns the one key that verifies what this signs.
func (k *Signer) Public() Keys { return Keys{k.chain: k.private.Public().(ed25519.PublicKey)} }

// LoadSigner reads the private key in a state directory.
func LoadSigner(dir string) (*Signer, error) {
	path := filepath.Join(dir, KeyFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the audit key: %w", err)
	}
	if block, _ := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF"))); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if private, ok := parsed.(ed25519.PrivateKey); ok {
			return newSigner(private), nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 private key in PEM: restore it, or run `wardgate audit rotate`", path)
}

func ensureSigner(dir string) (*Signer, error) {
	key, err := LoadSigner(dir)
	if errors.Is(err, os.ErrNotExist) {
		return Rotate(dir)
	} else if err != nil {
		return nil, err
	}
	return key, Trust(dir, key.Public())
}

// Rotate replaces the private key, and so starts a new chain when the log is next opened.
// The old public key stays trusted.
func Rotate(dir string) (*Signer, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	key := newSigner(private)
	trusted := key.Public()
	if old, err := LoadSigner(dir); err == nil { // it may have been put there without its public half
		maps.Copy(trusted, old.Public())
	}
	if err := Trust(dir, trusted); err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return key, store.ReplaceFile(filepath.Join(dir, KeyFile), text)
}
