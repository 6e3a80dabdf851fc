package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// AuditRow is a record of the audit log, with the columns that repeat parts of it for look-up.
type AuditRow struct {
	Seq     int64
	Chain   string
	Action  string
	Started bool // at most one row of an action has this
	Ended   bool // and at most one has this, which is written and never read back
	Line    string
}

const (
	auditColumns = 5
	// nextAuditRow conflicts with the last row if the log has reached its Seq.
	nextAuditRow = "(COALESCE((SELECT MAX(seq) FROM audit WHERE seq >= $1), $1), $2, $3, $4, $5)"
	// insertAudit inserts nothing if the action has started already, or if the log has reached Seq.
	insertAudit = "INSERT INTO audit VALUES " + nextAuditRow + " ON CONFLICT DO NOTHING"

	// MaxTry is the most rows that [AuditWriter.Try] takes.
	MaxTry = 16
)

func auditValues(rows ...AuditRow) []any {
	values := make([]any, 0, len(rows)*auditColumns)
	for _, row := range rows {
		var action, started any
		if row.Action != "" {
			action = row.Action
		}
		if row.Started || row.Ended && row.Action != "" {
			started = row.Started // the index takes one TRUE and one FALSE for an action
		}
		values = append(values, row.Seq, row.Chain, action, started, row.Line)
	}
	return values
}

// AuditWriter adds rows to the end of the audit log. Its commits survive the death of the process.
type AuditWriter struct {
	store  *Store
	insert *sql.Stmt
	tries  [MaxTry]*sql.Stmt // by the number of rows, once used
}

// AuditWriter returns a writer, which the caller closes.
func (s *Store) AuditWriter(ctx context.Context) (*AuditWriter, error) {
	ctx, cancel := s.engine.callContext(ctx)
	defer cancel()
	insert, err := s.quick.PrepareContext(ctx, insertAudit)
	if err != nil {
		return nil, s.failed(err)
	}
	return &AuditWriter{store: s, insert: insert}, nil
}

// Close releases the writer.
func (w *AuditWriter) Close() error {
	err := w.insert.Close()
	for _, insert := range w.tries {
		if insert != nil {
			err = errors.Join(err, insert.Close())
		}
	}
	return err
}

// Alone reports whether other writers are rare, so that [AuditWriter.Try] may be used.
func (w *AuditWriter) Alone() bool { return !w.store.engine.shared() }

// Try commits up to [MaxTry] rows in one statement, without first reading where the log ends. It adds
// none, and reports false, if the log has reached the first, or one's action has started already.
// Only one goroutine at a time may call it.
func (w *AuditWriter) Try(ctx context.Context, rows []AuditRow) (bool, error) {
	defer w.store.engine.lockWriter()()
	ctx, cancel := w.store.engine.callContext(ctx)
	defer cancel()
	insert := &w.tries[len(rows)-1]
	if *insert == nil {
		query := "INSERT INTO audit VALUES " + nextAuditRow
		for n := auditColumns; n < len(rows)*auditColumns; n += auditColumns {
			query += fmt.Sprintf(", ($%d, $%d, $%d, $%d, $%d)", n+1, n+2, n+3, n+4, n+5)
		}
		var err error
		if *insert, err = w.store.quick.PrepareContext(ctx, query); err != nil {
			return false, w.store.failed(err)
		}
	}
	_, err := (*insert).ExecContext(ctx, auditValues(rows...)...)
	if isConflict(err) {
		return false, nil
	}
	return err == nil, w.store.failed(err)
}

// AuditEnd is the end of the log, held against every other writer.
type AuditEnd struct {
	Seq  int64  // of the last row
	Line string // of the chain's last row, if that is newer than the caller knew
	// Add inserts a row past the end. It reports false if the action has started already.
	Add func(AuditRow) (bool, error)
}

// Extend commits all the rows that fill adds, or none. The caller knows its chain up to the row
// numbered known. Any earlier commit whose outcome was unknown is settled before fill is called.
func (w *AuditWriter) Extend(ctx context.Context, chain string, known int64, fill func(AuditEnd) error) error {
	return w.store.write(ctx, areaAudit, func(tx *transaction) error {
		insert := tx.tx.StmtContext(tx.ctx, w.insert)
		end := AuditEnd{Add: func(row AuditRow) (bool, error) { return w.add(tx.ctx, insert, row) }}
		err := tx.get(`SELECT COALESCE((SELECT MAX(seq) FROM audit), 0),
			COALESCE((SELECT line FROM audit WHERE chain = $1 AND seq > $2 ORDER BY seq DESC LIMIT 1), '')`,
			[]any{chain, known}, &end.Seq, &end.Line)
		if err != nil {
			return err
		}
		return fill(end)
	})
}

func (w *AuditWriter) add(ctx context.Context, insert *sql.Stmt, row AuditRow) (bool, error) {
	result, err := insert.ExecContext(ctx, auditValues(row)...)
	if err != nil {
		return false, w.store.failed(err)
	}
	n, err := result.RowsAffected()
	return n == 1, err
}

// DropAudit removes the rows up to seq, and the summaries up to block.
func (s *Store) DropAudit(ctx context.Context, seq, block int64) error {
	drop := func(tx *transaction) error {
		if err := tx.exec("DELETE FROM audit_summaries WHERE block <= $1", block); err != nil {
			return err
		}
		return tx.exec("DELETE FROM audit WHERE seq <= $1", seq)
	}
	return s.WithReserve(ctx, func() error { return s.write(ctx, areaAuditIndex, drop) })
}
