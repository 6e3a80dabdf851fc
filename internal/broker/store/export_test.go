package store

import (
	"database/sql"
	"fmt"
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

// Cached reports whether State can answer from memory.
func (s *Store) Cached() bool {
	state, _ := s.cache.get()
	return state != nil
}
