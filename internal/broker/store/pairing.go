package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Kind is what an identity is of.
type Kind string

// The kinds of identity.
const (
	KindAgent    Kind = "agent"
	KindConclave Kind = "conclave"
)

// ErrBadCode is the one answer to every code that does not pair.
var ErrBadCode = errors.New("the pairing code is wrong, used or expired")

// Identity is an agent or a conclave that got its key by pairing. Only a hash of the key is kept.
type Identity struct {
	Kind    Kind      `json:"kind"`
	Name    string    `json:"name"`
	Created time.Time `json:"created_at"`
	keyHash string
}

// NewPairingCode returns a code of 80 random bits that Pair accepts once, until it expires.
// It replaces any earlier code for the same identity.
func (s *Store) NewPairingCode(ctx context.Context, kind Kind, name string, expires time.Time) (string, error) {
	if kind != KindAgent && kind != KindConclave || name == "" {
		return "", errors.New("a pairing code needs a kind, agent or conclave, and a name")
	}
	code := rand.Text()[:16]
	err := s.write(ctx, areaState, func(tx *transaction) error {
		if err := tx.revokeCodes(kind, name); err != nil {
			return err
		}
		return tx.exec("INSERT INTO pairing_codes VALUES ($1, $2, $3, $4)", hash(code), string(kind), name, expires)
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s-%s-%s-%s", code[:4], code[4:8], code[8:12], code[12:]), nil
}

// Pair trades a code for a new key, which replaces any that the identity was paired with before.
// Case, dashes and spaces in the code do not matter.
func (s *Store) Pair(ctx context.Context, kind Kind, code string) (id Identity, key string, err error) {
	code = strings.Join(strings.Fields(strings.ReplaceAll(strings.ToUpper(code), "-", " ")), "")
	key = randomHex(32)
	id = Identity{Kind: kind, Created: s.now().UTC(), keyHash: hash(key)}
	err = s.write(ctx, areaState, func(tx *transaction) error {
		err := tx.get("DELETE FROM pairing_codes WHERE code_hash = $1 AND kind = $2 AND expires > $3 RETURNING name",
			[]any{hash(code), string(kind), id.Created}, &id.Name)
		if errors.Is(err, ErrNotFound) {
			return ErrBadCode
		} else if err != nil {
			return err
		}
		tx.revoked = append(tx.revoked, hash(code))
		if err := tx.revokeKey(kind, id.Name); err != nil {
			return err
		}
		return tx.exec("INSERT INTO identities VALUES ($1, $2, $3, $4)", string(kind), id.Name, id.keyHash, id.Created)
	})
	if err != nil {
		return Identity{}, "", err
	}
	return id, key, nil
}

// Identities returns what is paired, by kind and name.
func (s *Store) Identities(ctx context.Context) ([]Identity, error) {
	return fetch(ctx, s, func(i *Identity) []any { return []any{&i.Kind, &i.Name, &i.keyHash, stamp{&i.Created}} },
		"SELECT kind, name, key_hash, created FROM identities ORDER BY kind, name")
}

// hash needs no salt or stretching: keys and codes are long and random.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	rand.Read(b)
	return hex.EncodeToString(b)
}
