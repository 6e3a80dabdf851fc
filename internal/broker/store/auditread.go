package store

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
)

// A long read goes page by page, so that it holds neither much memory nor a transaction.
const (
	pageRows  = 128
	pageBytes = 4 << 20
)

const selectAudit = "SELECT seq, chain, COALESCE(action, ''), COALESCE(started, FALSE), line FROM audit "

func (r *AuditRow) columns() []any { return []any{&r.Seq, &r.Chain, &r.Action, &r.Started, &r.Line} }

// AuditBounds returns the numbers of the first and the last row. An empty log gives 1 and 0.
func (s *Store) AuditBounds(ctx context.Context) (first, last int64, err error) {
	const query = "SELECT COALESCE((SELECT MIN(seq) FROM audit), 1), COALESCE((SELECT MAX(seq) FROM audit), 0)"
	err = s.get(ctx, query, nil, &first, &last)
	return first, last, err
}

// AuditRows yields the rows numbered from one number to another, both included, upwards or downwards.
func (s *Store) AuditRows(ctx context.Context, from, to int64) iter.Seq2[AuditRow, error] {
	query, step := selectAudit+"WHERE seq >= $1 AND seq <= $2 ORDER BY seq LIMIT $3", int64(1)
	if to < from {
		query, step = selectAudit+"WHERE seq <= $1 AND seq >= $2 ORDER BY seq DESC LIMIT $3", -1
	}
	return func(yield func(AuditRow, error) bool) {
		for next := from; ; {
			page, err := s.auditPage(ctx, query, next, to)
			if err != nil {
				yield(AuditRow{}, err)
				return
			}
			for _, row := range page {
				if !yield(row, nil) || row.Seq == to {
					return
				}
				next = row.Seq + step
			}
			if len(page) == 0 {
				return
			}
		}
	}
}

var errPageFull = errors.New("the page is full")

func (s *Store) auditPage(ctx context.Context, query string, from, to int64) (page []AuditRow, err error) {
	var row AuditRow
	size := 0
	err = s.read(ctx, func(q session) error {
		return q.each(query, []any{from, to, pageRows}, row.columns(), func() error {
			page = append(page, row)
			size += len(row.Line)
			if size > pageBytes {
				return errPageFull
			}
			return nil
		})
	})
	if err != nil && !errors.Is(err, errPageFull) {
		return nil, err
	}
	return page, ctx.Err()
}

// AuditRowsAt returns the rows with these numbers, newest first.
func (s *Store) AuditRowsAt(ctx context.Context, seqs []int64) ([]AuditRow, error) {
	return fetch(ctx, s, (*AuditRow).columns, selectAudit+"WHERE seq IN "+numbers(seqs)+" ORDER BY seq DESC")
}

// AuditRowsOf returns the rows of one action, newest first.
func (s *Store) AuditRowsOf(ctx context.Context, action string) ([]AuditRow, error) {
	return fetch(ctx, s, (*AuditRow).columns, selectAudit+"WHERE action = $1 ORDER BY seq DESC", action)
}

// AuditSuperseded returns the numbers, from one to another, of the rows whose action has a later row.
// A started row counts only if the later one's line holds ended.
func (s *Store) AuditSuperseded(ctx context.Context, from, to int64, ended string) ([]int64, error) {
	return fetch(ctx, s, oneColumn[int64], `SELECT seq FROM audit a WHERE seq BETWEEN $1 AND $2 AND EXISTS (
		SELECT 1 FROM audit b WHERE b.action = a.action AND b.seq > a.seq AND (a.started IS NULL OR b.line LIKE $3))
		ORDER BY seq`,
		from, to, "%"+ended+"%")
}

// numbers writes an SQL list, which neither database takes as one parameter in the other's way.
func numbers(all []int64) string {
	words := []string{"NULL"} // a list may not be empty
	for _, n := range all {
		words = append(words, strconv.FormatInt(n, 10))
	}
	return "(" + strings.Join(words, ",") + ")"
}
