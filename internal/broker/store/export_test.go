package store

import (
	"database/sql"
	"fmt"
	"time"
)

// LimitPages makes a SQLite store act as if its disk held no more than this many pages.
func (s *Store) LimitPages(n int) error {
	s.db.SetMaxOpenConns(1) // the limit is the connection's
	for _, db := range []*sql.DB{s.db, s.quick} {
		if _, err := db.Exec(fmt.Sprint("PRAGMA max_page_count = ", n)); err != nil {
			return err
		}
	}
	return nil
}

// StepBack does what the store does once it has seen the clock step back.
func (s *Store) StepBack(step time.Duration) error { return s.stepBack(s.life, step) }

// Cached reports whether State can answer from memory.
func (s *Store) Cached() bool {
	state, _ := s.cache.get()
	return state != nil
}
