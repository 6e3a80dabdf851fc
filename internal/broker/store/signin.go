package store

import (
	"context"
	"time"
)

// MaxSignIns is how many sessions one key has at most.
const MaxSignIns = 100

// SignIn saves a session of the console under its secret, of which only a hash is kept. operatorKey is
// empty for the admin key. When the key has too many sessions, its oldest ends.
func (s *Store) SignIn(ctx context.Context, secret, operatorKey string, expires time.Time) error {
	var keyHash string
	if operatorKey != "" {
		keyHash = HashSecret(operatorKey)
	}
	return s.write(ctx, areaState, func(tx *transaction) error {
		err := tx.exec(`DELETE FROM sign_ins WHERE key_hash = $1 AND secret_hash NOT IN (
			SELECT secret_hash FROM sign_ins WHERE key_hash = $1 ORDER BY expires DESC LIMIT $2)`, keyHash, MaxSignIns-1)
		if err != nil {
			return err
		}
		return tx.exec("INSERT INTO sign_ins VALUES ($1, $2, $3)", HashSecret(secret), keyHash, expires)
	})
}

// SignedIn returns the operator whose session has the first secret and whose key still holds, or the
// zero Identity for a session of the admin key that has the second, or ErrNotFound.
func (s *Store) SignedIn(ctx context.Context, named, byAdminKey string) (id Identity, err error) {
	err = s.get(ctx, `SELECT COALESCE(i.name, ''), COALESCE(i.role, '')
		FROM sign_ins s LEFT JOIN identities i ON i.key_hash = s.key_hash
		WHERE s.expires > $3 AND (s.secret_hash = $1 AND i.kind = 'operator' OR s.secret_hash = $2 AND s.key_hash = '')`,
		[]any{HashSecret(named), HashSecret(byAdminKey), s.now()}, &id.Name, &id.Role)
	return id, err
}

// SignOut ends the session that SignedIn finds, if there is one.
func (s *Store) SignOut(ctx context.Context, named, byAdminKey string) error {
	return s.changeState(ctx, nil, "DELETE FROM sign_ins WHERE secret_hash IN ($1, $2)",
		HashSecret(named), HashSecret(byAdminKey))
}

// SignOutAdminKey ends every session of the admin key.
func (s *Store) SignOutAdminKey(ctx context.Context) error {
	return s.changeState(ctx, nil, "DELETE FROM sign_ins WHERE key_hash = ''")
}
