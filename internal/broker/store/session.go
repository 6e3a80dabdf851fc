package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"wardgate/internal/api"
)

// area is a group of tables whose writers take turns, on every broker. A transaction can
// therefore read, decide and write with no further locking.
type area int

const (
	areaState area = iota // approvals, grants, identities, locks and taint
	areaBodies
	areaLimits
	areaAudit
	areaAuditIndex
)

// session runs the queries of one call, and passes their errors through Store.failed.
type session struct {
	ctx   context.Context
	store *Store
	on    interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}
}

// transaction is a session that writes.
type transaction struct {
	session
	tx      *sql.Tx
	topics  []Topic
	revoked []string // hashes for the RevokedFile
}

func (s *Store) read(ctx context.Context, do func(session) error) error {
	ctx, cancel := s.engine.callContext(ctx)
	defer cancel()
	return do(session{ctx, s, s.db})
}

// get is session.get for a call that has no other query.
func (s *Store) get(ctx context.Context, query string, args []any, into ...any) error {
	return s.read(ctx, func(q session) error { return q.get(query, args, into...) })
}

// write runs do in a transaction, and commits unless it fails. Only areaState waits for the disk on SQLite.
// That area may also use the reserve: an agent changes it only after a record, for which there was room.
func (s *Store) write(ctx context.Context, a area, do func(*transaction) error) error {
	if a == areaState {
		return s.WithReserve(ctx, func() error { return s.writeOnce(ctx, a, do) })
	}
	return s.writeOnce(ctx, a, do)
}

func (s *Store) writeOnce(ctx context.Context, a area, do func(*transaction) error) error {
	unlock := s.engine.lockWriter()
	defer unlock()
	ctx, cancel := s.engine.callContext(ctx)
	defer cancel()
	db := s.quick
	if a == areaState {
		db = s.db
	}
	// Under a stricter level, which may be the server's default, the snapshot would be older than lockArea's wait.
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return s.failed(err)
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, or with a connection that is then dropped
	if err := s.engine.lockArea(ctx, tx, a); err != nil {
		return s.failed(err)
	}
	t := &transaction{session: session{ctx, s, tx}, tx: tx}
	if err := do(t); err != nil {
		return err
	}
	return t.commit()
}

// notify wakes the watchers of a topic after the commit.
func (t *transaction) notify(topic Topic) { t.topics = append(t.topics, topic) }

func (t *transaction) commit() error {
	s := t.store
	for _, topic := range t.topics {
		if err := s.engine.notify(t.ctx, t.tx, topic); err != nil {
			return s.failed(err)
		}
	}
	err := t.tx.Commit()
	for _, topic := range t.topics {
		s.changed(topic) // a commit that reports failure may still have happened
	}
	if err == nil && len(t.revoked) > 0 {
		if err := s.appendRevoked(t.revoked); err != nil {
			s.log.Error("store: restoring a backup would bring back a key that has just ended", "error", err)
		}
	}
	return s.failed(err)
}

func (q session) exec(query string, args ...any) error {
	_, err := q.count(query, args...)
	return err
}

// count runs a statement and returns how many rows it changed.
func (q session) count(query string, args ...any) (int64, error) {
	result, err := q.on.ExecContext(q.ctx, query, portable(args)...)
	if err != nil {
		return 0, q.store.failed(err)
	}
	return result.RowsAffected()
}

// change runs a statement and returns ifNone if it changed no row.
func (q session) change(ifNone error, query string, args ...any) error {
	n, err := q.count(query, args...)
	if err == nil && n == 0 {
		return ifNone
	}
	return err
}

// get reads one row, or returns ErrNotFound.
func (q session) get(query string, args []any, into ...any) error {
	return q.store.failed(q.on.QueryRowContext(q.ctx, query, portable(args)...).Scan(into...))
}

// each reads every row of a query into the same variables, and calls visit after each.
func (q session) each(query string, args, into []any, visit func() error) error {
	rows, err := q.on.QueryContext(q.ctx, query, portable(args)...)
	if err != nil {
		return q.store.failed(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return q.store.failed(err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return q.store.failed(rows.Err())
}

// list reads every row of a query, into the fields that columns picks.
func list[T any](q session, columns func(*T) []any, query string, args ...any) ([]T, error) {
	all := []T{}
	var row, zero T
	err := q.each(query, args, columns(&row), func() error {
		all, row = append(all, row), zero
		return nil
	})
	return all, err
}

// oneColumn is the columns argument of list for a query that has one column.
func oneColumn[T any](value *T) []any { return []any{value} }

// fetch is list for a call that has no other query.
func fetch[T any](ctx context.Context, s *Store, columns func(*T) []any, query string, args ...any) ([]T, error) {
	ctx, cancel := s.engine.callContext(ctx)
	defer cancel()
	return list(session{ctx, s, s.db}, columns, query, args...)
}

// portable turns arguments into values that both databases take alike: times into numbers, and
// text into valid UTF-8 without NUL.
func portable(args []any) []any {
	for i, arg := range args {
		if scope, ok := arg.(api.Scope); ok {
			arg = string(scope)
		}
		switch v := arg.(type) {
		case string:
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(v, "\uFFFD"), "\x00", "\uFFFD")
		case time.Time:
			args[i] = v.UnixMicro()
			if v.IsZero() {
				args[i] = int64(0)
			}
		}
	}
	return args
}

// stamp reads a time that portable wrote.
type stamp struct{ into *time.Time }

// Scan implements sql.Scanner.
func (s stamp) Scan(column any) error {
	micros, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", column)
	}
	*s.into = time.Time{}
	if micros != 0 {
		*s.into = time.UnixMicro(micros).UTC()
	}
	return nil
}
