package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// RevokedFile, in the state directory, lists the hashes of the paired keys and the pairing codes that
// have ended at this broker, one a line. It lies outside the database so that a restore does not undo it.
const RevokedFile = "revoked-keys"

// Revoke ends an identity's key and any unused code for it, and does to an agent what ForgetAgent does.
// It returns ErrNotFound if there was neither key nor code.
func (s *Store) Revoke(ctx context.Context, kind Kind, name string) error {
	return s.write(ctx, areaState, func(tx *transaction) error {
		if err := tx.revokeCodes(kind, name); err != nil {
			return err
		}
		if err := tx.revokeKey(kind, name); err != nil {
			return err
		}
		if len(tx.revoked) == 0 {
			return ErrNotFound
		}
		if kind == KindAgent {
			return tx.forgetAgent(name)
		}
		return nil
	})
}

// CancelCode ends an identity's unused code, or returns ErrNotFound. Any key that it has stays.
func (s *Store) CancelCode(ctx context.Context, kind Kind, name string) error {
	return s.write(ctx, areaState, func(tx *transaction) error {
		err := tx.revokeCodes(kind, name)
		if err == nil && len(tx.revoked) == 0 {
			return ErrNotFound
		}
		return err
	})
}

// Unpair takes back the key that Pair has just made.
func (s *Store) Unpair(ctx context.Context, kind Kind, name string) error {
	return s.write(ctx, areaState, func(tx *transaction) error { return tx.revokeKey(kind, name) })
}

// ForgetAgent removes an agent's grants and withdraws its unused approvals, so that a later agent of
// that name inherits neither. Its lock and its taint stay.
func (s *Store) ForgetAgent(ctx context.Context, agent string) error {
	return s.write(ctx, areaState, func(tx *transaction) error { return tx.forgetAgent(agent) })
}

func (t *transaction) forgetAgent(agent string) error {
	err := t.releaseEach(`UPDATE approvals SET status = 'withdrawn', responded = $1
		WHERE held AND agent = $2 AND NOT used AND expires > $1 RETURNING id, body`, t.store.now(), agent)
	if err != nil {
		return err
	}
	t.notify(TopicState)
	return t.exec("DELETE FROM grants WHERE agent = $1", agent)
}

func (t *transaction) revokeKey(kind Kind, name string) error {
	t.notify(TopicState)
	return t.revoke("DELETE FROM identities WHERE kind = $1 AND name = $2 RETURNING key_hash", string(kind), name)
}

func (t *transaction) revokeCodes(kind Kind, name string) error {
	return t.revoke("DELETE FROM pairing_codes WHERE kind = $1 AND name = $2 RETURNING code_hash", string(kind), name)
}

// revoke runs a statement that returns hashes, which go into the RevokedFile after the commit.
func (t *transaction) revoke(query string, args ...any) error {
	hashes, err := list(t.session, oneColumn[string], query, args...)
	t.revoked = append(t.revoked, hashes...)
	return err
}

// appendRevoked adds to the RevokedFile.
func (s *Store) appendRevoked(hashes []string) error {
	file, err := os.OpenFile(filepath.Join(s.dir, RevokedFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The first newline ends a line that a crash has left unfinished.
	_, err = file.WriteString("\n" + strings.Join(hashes, "\n"))
	return errors.Join(err, file.Sync(), file.Close())
}

// revokeAgain ends the keys and codes of the RevokedFile that a restored database has brought back.
func (s *Store) revokeAgain(ctx context.Context) error {
	text, err := os.ReadFile(filepath.Join(s.dir, RevokedFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	revoked := map[string]bool{}
	for digest := range strings.FieldsSeq(string(text)) {
		revoked[digest] = true
	}
	identities, err := s.Identities(ctx)
	if err != nil {
		return err
	}
	for _, id := range identities {
		if !revoked[id.keyHash] {
			continue
		}
		s.log.Warn("store: the database holds a key that was revoked; revoking it again", "kind", id.Kind, "name", id.Name)
		if err := s.Revoke(ctx, id.Kind, id.Name); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return s.write(ctx, areaState, func(tx *transaction) error {
		codes, err := list(tx.session, oneColumn[string], "SELECT code_hash FROM pairing_codes")
		for _, code := range codes {
			if revoked[code] {
				err = errors.Join(err, tx.exec("DELETE FROM pairing_codes WHERE code_hash = $1", code))
			}
		}
		return err
	})
}
