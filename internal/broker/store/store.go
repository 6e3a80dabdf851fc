// Package store keeps the broker's lasting state: approvals, grants, paired identities, locks,
// taint, rate limits and the rows of the audit log. The same queries run on SQLite, for one
// broker, and on PostgreSQL, for several. Start at [Open].
//
// It authorises nobody: callers check that an approval belongs to the agent that names it. It
// does not encrypt, and it does not stop someone who can write to the database.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// sweepEvery is how often a broker removes what has expired.
const sweepEvery = 30 * time.Second

// Options says where a store is and who opens it.
type Options struct {
	Dir         string // the state directory
	DatabaseURL string // PostgreSQL, if set; otherwise SQLite in Dir

	// Broker creates or upgrades the store, locks Dir for this process, and removes what
	// expires. Without it the store must exist already, and may be in use by a broker.
	Broker bool
	// Offline, with Broker, is for a short command that stands in for a stopped broker. A broker
	// that starts meanwhile waits for it.
	Offline bool
	// Succeeds, with Broker, lets it open while a broker that has called [Store.HandOver] is still at work.
	Succeeds bool

	Now func() time.Time // default time.Now
	Log *slog.Logger     // default none
}

// Store is an open store. Its methods are safe for concurrent use.
type Store struct {
	db        *sql.DB // its commits survive a power cut
	quick     *sql.DB // its commits survive the death of this process
	engine    engine
	now       func() time.Time
	log       *slog.Logger
	dir       string
	dirLock   *os.File
	startLock *os.File // held by an Offline store
	drainLock *os.File // held after HandOver

	changes changes
	cache   stateCache
	disk    diskWatch

	life       context.Context // ends with Close
	stop       context.CancelFunc
	background sync.WaitGroup
}

// engine is all that differs between the two databases.
type engine interface {
	// shared reports whether several brokers may write.
	shared() bool
	// columnTypes fills in the column types of a migration.
	columnTypes(migration string) string
	// callContext returns the context of one call. It has the engine's timeout and ignores
	// cancellation, since an interrupted caller must still record its outcome.
	callContext(context.Context) (context.Context, context.CancelFunc)
	// lockWriter is taken by each of this process's writers, before its transaction begins.
	lockWriter() (unlock func())
	// lockArea keeps every other writer of the area waiting until tx ends.
	lockArea(ctx context.Context, tx *sql.Tx, a area) error
	// notify tells other brokers of a change when tx commits.
	notify(ctx context.Context, tx *sql.Tx, t Topic) error
	// runBackground checkpoints SQLite, or listens to PostgreSQL, until ctx ends.
	runBackground(ctx context.Context, s *Store)
	// isDiskFull reports whether err means that the database has no room.
	isDiskFull(err error) bool
}

// Open opens the store.
func Open(ctx context.Context, o Options) (*Store, error) {
	s := &Store{dir: o.Dir, now: o.Now, log: o.Log}
	if s.now == nil {
		s.now = time.Now
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.life, s.stop = life, stop
	if err := s.open(ctx, o); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if o.Broker && !o.Offline {
		// A failure here comes again in the background, and is logged there.
		_ = s.fillReserve(s.Disk(ctx))
		s.background.Go(func() { s.watchDisk(life) })
		s.background.Go(func() { s.followClock(life) })
	}
	if o.Broker {
		s.background.Go(func() { s.engine.runBackground(life, s) })
		s.background.Go(func() { s.repeat(life, sweepEvery, "remove expired state", s.Expire) })
		s.background.Go(func() { s.pollWhile(life, s.Overlaps) })
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, o Options) (err error) {
	const toOpen = 128 << 10 // for SQLite's index of its write-ahead log
	if d := s.statDisk(); d.Size > 0 && d.Free < toOpen {
		s.useReserve()
	}
	if o.Broker {
		if err := s.lockDir(o.Offline); err != nil {
			return err
		}
		if !o.Succeeds && s.Overlaps() {
			return fmt.Errorf("state directory %s: %w, which is finishing its actions", s.dir, ErrInUse)
		}
	}
	if o.DatabaseURL != "" {
		err = s.openPostgres(o.DatabaseURL)
	} else {
		err = s.openSQLite(o.Dir, o.Broker)
	}
	if err != nil {
		return err
	}
	if o.Broker {
		if err := s.migrate(ctx); err != nil {
			return err
		}
		if err := s.write(ctx, areaState, func(tx *transaction) error { return tx.backdateFuture(s.now()) }); err != nil {
			return err
		}
		return s.revokeAgain(ctx)
	}
	err = s.checkFormat(ctx)
	if hasState(err, undefinedTable) { // on SQLite, openSQLite has looked for the file
		return fmt.Errorf("%w in the database: no broker has run with it", ErrNoStore)
	}
	return err
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.checkFormat(ctx) }

// Close stops the background work and closes the database.
func (s *Store) Close() error {
	s.stop()
	s.background.Wait()
	var err error
	if s.db != nil {
		err = errors.Join(s.quick.Close(), s.db.Close())
	}
	s.dirLock.Close() // does nothing to a nil file
	s.startLock.Close()
	s.drainLock.Close()
	return err
}

func (s *Store) repeat(ctx context.Context, every time.Duration, job string, do func(context.Context) error) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := do(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("store: cannot "+job, "error", err)
			}
		}
	}
}

// Errors that callers tell apart with errors.Is.
var (
	ErrNotFound    = errors.New("not found")
	ErrNoStore     = errors.New("there is no store")
	ErrExists      = errors.New("exists already")
	ErrFull        = errors.New("the disk that holds the broker's state is full")
	ErrUnavailable = errors.New("the broker's database is unavailable")
)

// failed turns an error of the driver into one of those above.
func (s *Store) failed(err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	case s.engine.isDiskFull(err):
		s.disk.lastFull.Store(new(time.Now()))
		s.disk.low.Store(true)
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
