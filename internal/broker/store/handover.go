package store

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// drainLock is held, shared, by each broker that has handed the state directory over and still finishes actions.
	drainLock = "drain.lock"
	// overlapPoll is how often brokers that share a state directory look for each other's changes.
	overlapPoll = 200 * time.Millisecond
)

// HandOver lets another broker start on the state directory, while this one finishes its actions.
func (s *Store) HandOver() (err error) {
	if s.drainLock, err = flock(filepath.Join(s.dir, drainLock), syscall.LOCK_SH); err != nil {
		return err
	}
	s.background.Go(func() { s.pollWhile(s.life, func() bool { return true }) })
	return s.dirLock.Close()
}

// Overlaps reports whether a broker that has handed the state directory over is still at work.
func (s *Store) Overlaps() bool {
	lock, err := flock(filepath.Join(s.dir, drainLock), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		lock.Close()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

// pollWhile has all watchers read again and again, since SQLite does not tell one process of another's changes.
func (s *Store) pollWhile(ctx context.Context, overlaps func() bool) {
	for more := overlaps(); more; s.changed(allTopics) {
		select {
		case <-time.After(overlapPoll):
		case <-ctx.Done():
			return
		}
		more = overlaps()
	}
}
