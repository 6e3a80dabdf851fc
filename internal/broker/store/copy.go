package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// One statement of a copy carries at most this much.
const (
	copyRows  = 500
	copyBytes = 4 << 20
)

// Copy copies the SQLite store in dir into an empty PostgreSQL database, all of it or nothing, and
// returns the number of rows. The broker that uses dir must be stopped. The SQLite store stays as it is.
func Copy(ctx context.Context, dir, databaseURL string) (rows int64, err error) {
	if databaseURL == "" {
		return 0, errors.New("the URL of the database to copy to is empty")
	}
	from, err := Open(ctx, Options{Dir: dir})
	if err != nil {
		return 0, err
	}
	defer from.Close()
	to, err := Open(ctx, Options{Dir: dir, DatabaseURL: databaseURL, Broker: true})
	if errors.Is(err, ErrInUse) {
		return 0, fmt.Errorf("the store in %s is %w: stop it first", dir, ErrInUse)
	} else if err != nil {
		return 0, err
	}
	defer to.Close()
	to.stop() // or Expire would wait for the locked tables
	return copyTables(ctx, session{ctx, from, from.db}, to)
}

// copyTables does not use Store.write, whose timeout is too short for it.
func copyTables(ctx context.Context, from session, to *Store) (rows int64, err error) {
	tables, err := list(from, oneColumn[string],
		"SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'migrations' AND name NOT LIKE 'sqlite%'")
	if err != nil {
		return 0, err
	}
	tx, err := to.db.BeginTx(ctx, nil)
	if err != nil {
		return 0, to.failed(err)
	}
	defer tx.Rollback() //nolint:errcheck // as in write
	target := &transaction{session: session{ctx, to, tx}, tx: tx}
	for _, table := range tables {
		n, err := copyTable(from, target, `"`+strings.ReplaceAll(table, `"`, `""`)+`"`)
		if err != nil {
			return 0, fmt.Errorf("table %s: %w", table, err)
		}
		rows += n
	}
	target.notify(allTopics)
	return rows, target.commit()
}

func copyTable(from session, to *transaction, table string) (rows int64, err error) {
	row, err := to.emptyTable(table)
	if err != nil {
		return 0, err
	}
	batch := insertBatch{to: to, table: table}
	err = from.each("SELECT * FROM "+table, nil, row, func() error {
		rows++
		return batch.add(row)
	})
	if err != nil {
		return 0, err
	}
	return rows, batch.flush()
}

// emptyTable locks a table, checks that it is empty, and returns variables to read a row for it into.
func (t *transaction) emptyTable(table string) ([]any, error) {
	if err := t.exec("LOCK TABLE " + table + " IN EXCLUSIVE MODE"); err != nil {
		return nil, err
	}
	rows, err := t.tx.QueryContext(t.ctx, "SELECT * FROM "+table+" LIMIT 1")
	if err != nil {
		return nil, t.store.failed(err)
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if rows.Next() {
		return nil, errors.New("the PostgreSQL database already holds a store; copy into an empty one")
	}
	row := make([]any, len(columns))
	for i, column := range columns {
		row[i] = new(any)
		if column.DatabaseTypeName() == "BOOL" { // SQLite keeps these as numbers
			row[i] = new(sql.NullBool)
		}
	}
	return row, t.store.failed(errors.Join(err, rows.Err()))
}

type insertBatch struct {
	to     *transaction
	table  string
	tuples []string
	args   []any
	size   int
}

func (b *insertBatch) add(row []any) error {
	places := make([]string, len(row))
	for i, column := range row {
		var value any
		switch v := column.(type) {
		case *sql.NullBool:
			value = *v
		case *any:
			value = *v
		}
		switch v := value.(type) {
		case string:
			b.size += len(v)
		case []byte:
			b.size += len(v)
		}
		b.args = append(b.args, value)
		places[i] = fmt.Sprintf("$%d", len(b.args))
	}
	b.tuples = append(b.tuples, "("+strings.Join(places, ",")+")")
	if len(b.tuples) < copyRows && b.size < copyBytes {
		return nil
	}
	return b.flush()
}

func (b *insertBatch) flush() error {
	if len(b.tuples) == 0 {
		return nil
	}
	err := b.to.exec("INSERT INTO "+b.table+" VALUES "+strings.Join(b.tuples, ","), b.args...)
	*b = insertBatch{to: b.to, table: b.table}
	return err
}
