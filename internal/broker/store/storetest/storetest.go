// Package storetest gives tests real stores on both databases, and ways to make them fail.
// PostgreSQL is the server that WARDGATE_TEST_DATABASE_URL names.
package storetest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"wardgate/internal/broker/store"
	"wardgate/internal/testkit"
)

// Each runs a test once for each database, with the options of a broker whose store is new.
func Each(t *testing.T, test func(*testing.T, store.Options)) {
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns the options of a broker with a new SQLite store.
func SQLite(t testing.TB) store.Options {
	return store.Options{Dir: t.TempDir(), Broker: true}
}

// Postgres returns the options of a broker with a new PostgreSQL store.
func Postgres(t testing.TB) store.Options {
	return store.Options{Dir: t.TempDir(), DatabaseURL: DatabaseURL(t), Broker: true}
}

// DatabaseURL returns the URL of an empty schema that lasts as long as the test.
func DatabaseURL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("WARDGATE_TEST_DATABASE_URL")
	if server == "" {
		testkit.Skip(t, "needs PostgreSQL: set WARDGATE_TEST_DATABASE_URL")
	}
	u, err := url.Parse(server)
	Check(t, err)
	db, schema := SQL(t, store.Options{DatabaseURL: server}), "test_"+strings.ToLower(rand.Text())
	_, err = db.Exec("CREATE SCHEMA " + schema)
	Check(t, err)
	t.Cleanup(func() {
		_, err := db.Exec("DROP SCHEMA " + schema + " CASCADE")
		Check(t, err)
	})
	query := u.Query()
	query.Set("search_path", schema)
	u.RawQuery = query.Encode()
	return u.String()
}

// Open opens a store until the test ends.
func Open(t testing.TB, o store.Options) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), o)
	Check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// SQL opens a store's database directly, until the test ends.
func SQL(t testing.TB, o store.Options) *sql.DB {
	t.Helper()
	driver, source := "pgx", o.DatabaseURL
	if source == "" {
		driver, source = "sqlite", filepath.Join(o.Dir, store.FileName)+"?_pragma=busy_timeout(5000)"
	}
	db, err := sql.Open(driver, source)
	Check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Clock is a time that moves only when told to.
type Clock struct{ passed atomic.Int64 }

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.passed.Load()))
}

// Advance moves the clock.
func (c *Clock) Advance(d time.Duration) { c.passed.Add(int64(d)) }
