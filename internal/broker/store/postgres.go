package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	postgresConns   = 16
	postgresTimeout = 5 * time.Second        // for one call
	heartbeatEvery  = 2 * time.Second        // how soon a silent listening connection is tested
	relistenAfter   = 250 * time.Millisecond // the pause between attempts to listen again
	changesChannel  = "wardgate"
	lockSpace       = 0x77617264 // sets our advisory locks apart from other programs'
	diskFull        = "53100"    // SQLSTATE
	undefinedTable  = "42P01"    // SQLSTATE
)

type postgresEngine struct{ config *pgx.ConnConfig }

func (s *Store) openPostgres(url string) error {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// pgx cannot always find the password to hide in a URL that it cannot parse.
		return errors.New("the database URL is not valid, or names a file that cannot be read: " +
			"write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	s.db = stdlib.OpenDB(*config)
	s.db.SetMaxOpenConns(postgresConns)
	s.db.SetMaxIdleConns(postgresConns)
	s.quick, s.engine = s.db, &postgresEngine{config}
	return nil
}

func (*postgresEngine) shared() bool { return true }

func (*postgresEngine) columnTypes(migration string) string {
	return strings.NewReplacer("{key}", "BIGINT", "{bytes}", "BYTEA", "{shared}", "").Replace(migration)
}

func (*postgresEngine) callContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), postgresTimeout)
}

func (*postgresEngine) lockWriter() func() { return func() {} }

// lockArea also has the server end the transaction if this broker falls silent, so that a broker
// that is cut off does not stop the others.
func (*postgresEngine) lockArea(ctx context.Context, tx *sql.Tx, a area) error {
	_, err := tx.ExecContext(ctx,
		"SELECT set_config('idle_in_transaction_session_timeout', $1, true), pg_advisory_xact_lock($2, $3)",
		fmt.Sprint(postgresTimeout.Milliseconds()), lockSpace, int(a))
	return err
}

func (*postgresEngine) notify(ctx context.Context, tx *sql.Tx, t Topic) error {
	_, err := tx.ExecContext(ctx, "SELECT pg_notify($1, $2)", changesChannel, string(t))
	return err
}

func (e *postgresEngine) runBackground(ctx context.Context, s *Store) {
	for {
		connected, err := e.listen(ctx, s)
		s.cache.reset(false)
		if connected && ctx.Err() == nil {
			s.log.Warn("store: lost the database; reconnecting", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(relistenAfter):
		}
	}
}

// listen passes on other brokers' changes until the connection fails.
func (e *postgresEngine) listen(ctx context.Context, s *Store) (connected bool, err error) {
	setup, cancel := context.WithTimeout(ctx, postgresTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(setup, e.config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(setup, "LISTEN "+changesChannel); err != nil {
		return false, err
	}
	s.cache.reset(true)
	s.changed(allTopics) // whatever happened while nobody listened
	for err == nil {
		err = e.receive(ctx, conn, s)
	}
	return true, err
}

// receive passes on one change, or tests the connection if none comes.
func (e *postgresEngine) receive(ctx context.Context, conn *pgx.Conn, s *Store) error {
	wait, cancel := context.WithTimeout(ctx, heartbeatEvery)
	defer cancel()
	note, err := conn.WaitForNotification(wait)
	if err == nil {
		s.changed(Topic(note.Payload))
		return nil
	}
	if wait.Err() == nil {
		return err
	}
	ping, cancel := context.WithTimeout(ctx, postgresTimeout)
	defer cancel()
	return conn.Ping(ping)
}

func (*postgresEngine) isDiskFull(err error) bool { return hasState(err, diskFull) }

func hasState(err error, code string) bool {
	var e *pgconn.PgError
	return errors.As(err, &e) && e.Code == code
}
