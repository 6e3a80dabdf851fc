package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// FileName is the SQLite database in the state directory.
const FileName = "wardgate.db"

const (
	sqliteReaders = 8 // each has a cache of 2 MB
	// flushEvery bounds what a power cut can take from the commits that do not wait for the disk.
	flushEvery = time.Second
	// The write-ahead log is reused at 16 MB, and cut back to 32 MB after a burst.
	sqliteOptions = "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)" +
		"&_pragma=wal_autocheckpoint(4000)&_pragma=journal_size_limit(32000000)"
)

type sqliteEngine struct {
	writer sync.Mutex // without it, SQLite makes a second writer sleep and retry
}

func (s *Store) openSQLite(dir string, create bool) error {
	path, err := filepath.Abs(filepath.Join(dir, FileName))
	if err != nil {
		return err
	}
	if _, err = os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if !create {
			return fmt.Errorf("%w in %s: no broker has run with this server.state_dir", ErrNoStore, dir)
		}
		err = os.WriteFile(path, nil, 0o600) // SQLite gives its other files the same mode
	}
	if err != nil {
		return err
	}
	source := (&url.URL{Scheme: "file", Path: path, RawQuery: sqliteOptions}).String()
	// An approval's request is unmasked, so it is overwritten when it is dropped.
	durable, err := sql.Open("sqlite", source+"&_pragma=synchronous(FULL)&_pragma=secure_delete(ON)")
	if err != nil {
		return err
	}
	quick, err := sql.Open("sqlite", source+"&_pragma=synchronous(NORMAL)")
	if err != nil {
		return errors.Join(err, durable.Close())
	}
	durable.SetMaxIdleConns(sqliteReaders)
	durable.SetMaxOpenConns(sqliteReaders)
	quick.SetMaxOpenConns(1)
	s.db, s.quick = durable, quick
	s.engine = &sqliteEngine{}
	return nil
}

func (*sqliteEngine) shared() bool { return false }

func (*sqliteEngine) columnTypes(migration string) string {
	return strings.NewReplacer("{key}", "INTEGER", "{bytes}", "BLOB", "{shared}", "-- ").Replace(migration)
}

// callContext sets no deadline, which would cost a goroutine for each statement. A local file
// answers without one, and busy_timeout bounds the wait for another process.
func (*sqliteEngine) callContext(context.Context) (context.Context, context.CancelFunc) {
	return context.Background(), func() {}
}

func (e *sqliteEngine) lockWriter() func() {
	e.writer.Lock()
	return e.writer.Unlock
}

// lockArea does nothing: with _txlock=immediate, each transaction locks the whole database.
func (*sqliteEngine) lockArea(context.Context, *sql.Tx, area) error { return nil }

// notify does nothing: SQLite serves one broker.
func (*sqliteEngine) notify(context.Context, *sql.Tx, Topic) error { return nil }

func (*sqliteEngine) runBackground(ctx context.Context, s *Store) {
	s.cache.reset(true)
	s.repeat(ctx, flushEvery, "flush to disk", func(ctx context.Context) error {
		_, err := s.db.ExecContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)")
		return s.failed(err)
	})
}

func (*sqliteEngine) isDiskFull(err error) bool {
	var e *sqlite.Error
	return errors.As(err, &e) && (e.Code() == sqlite3.SQLITE_FULL || e.Code() == sqlite3.SQLITE_IOERR_SHMSIZE)
}

// isConflict reports whether SQLite refused a row for a key that it has already.
func isConflict(err error) bool {
	var e *sqlite.Error
	return errors.As(err, &e) &&
		(e.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE || e.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY)
}
