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
	KindOperator Kind = "operator"
)

// Role is what an operator may do. Other identities have none.
type Role string

// The roles.
const (
	RoleApprover Role = "approver" // answers requests
	RoleAdmin    Role = "admin"
)

// OperatorKeyPrefix begins an operator's key, so that it is told from the admin key without a look-up.
const OperatorKeyPrefix = "operator_"

// ErrBadCode is the one answer to every code that does not pair.
var ErrBadCode = errors.New("the pairing code is wrong, used or expired")

// Identity is an agent, a conclave or an operator that got its key by pairing. Only a hash of the key is kept.
type Identity struct {
	Kind    Kind      `json:"kind"`
	Name    string    `json:"name"`
	Role    Role      `json:"role,omitempty"`
	Created time.Time `json:"created_at"`
	keyHash string
}

// Invitation is what a pairing code stands for.
type Invitation struct {
	Kind    Kind      `json:"kind"`
	Name    string    `json:"name"`
	Role    Role      `json:"role,omitempty"`
	Expires time.Time `json:"expires_at"`
}

// NewPairingCode returns a code of 80 random bits that Pair accepts once, until it expires.
// It replaces any earlier code for the same identity.
func (s *Store) NewPairingCode(ctx context.Context, in Invitation) (string, error) {
	if in.Kind == "" || in.Name == "" {
		return "", errors.New("a pairing code needs a kind and a name")
	}
	code := rand.Text()[:16]
	err := s.write(ctx, areaState, func(tx *transaction) error {
		if err := tx.revokeCodes(in.Kind, in.Name); err != nil {
			return err
		}
		return tx.exec("INSERT INTO pairing_codes VALUES ($1, $2, $3, $4, $5)",
			HashSecret(code), string(in.Kind), in.Name, in.Expires, string(in.Role))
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
	if kind == KindOperator {
		key = OperatorKeyPrefix + key
	}
	id = Identity{Kind: kind, Created: s.now().UTC(), keyHash: HashSecret(key)}
	err = s.write(ctx, areaState, func(tx *transaction) error {
		err := tx.get("DELETE FROM pairing_codes WHERE code_hash = $1 AND kind = $2 AND expires > $3 RETURNING name, role",
			[]any{HashSecret(code), string(kind), id.Created}, &id.Name, &id.Role)
		if errors.Is(err, ErrNotFound) {
			return ErrBadCode
		} else if err != nil {
			return err
		}
		tx.revoked = append(tx.revoked, HashSecret(code))
		if err := tx.revokeKey(kind, id.Name); err != nil {
			return err
		}
		return tx.exec("INSERT INTO identities VALUES ($1, $2, $3, $4, $5)",
			string(kind), id.Name, id.keyHash, id.Created, string(id.Role))
	})
	if err != nil {
		return Identity{}, "", err
	}
	return id, key, nil
}

// Identities returns what is paired, by kind and name.
func (s *Store) Identities(ctx context.Context) ([]Identity, error) {
	columns := func(i *Identity) []any { return []any{&i.Kind, &i.Name, &i.Role, &i.keyHash, stamp{&i.Created}} }
	return fetch(ctx, s, columns, "SELECT kind, name, role, key_hash, created FROM identities ORDER BY kind, name")
}

// Invitations returns what has a code that still works, by kind and name.
func (s *Store) Invitations(ctx context.Context) ([]Invitation, error) {
	return fetch(ctx, s, func(i *Invitation) []any { return []any{&i.Kind, &i.Name, &i.Role, stamp{&i.Expires}} },
		"SELECT kind, name, role, expires FROM pairing_codes WHERE expires > $1 ORDER BY kind, name", s.now())
}

// HashSecret returns the SHA-256 in hex. It needs no salt or stretching: keys and codes are long and random.
func HashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	rand.Read(b)
	return hex.EncodeToString(b)
}
