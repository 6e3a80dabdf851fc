package store

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A long read goes page by page, so that it holds neither much memory nor a transaction.
const (
	pageRows  = 128
	pageBytes = 1 << 20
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
			page, err := s.auditPage(ctx, query, next, to, pageRows)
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

func (s *Store) auditPage(ctx context.Context, query string, args ...any) (page []AuditRow, err error) {
	var row AuditRow
	size := 0
	err = s.read(ctx, func(q session) error {
		return q.each(query, args, row.columns(), func() error {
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

// AuditRowsAt yields the rows with these numbers, which are in rising order, newest first.
func (s *Store) AuditRowsAt(ctx context.Context, seqs []int64) iter.Seq2[AuditRow, error] {
	return func(yield func(AuditRow, error) bool) {
		for left := seqs; len(left) > 0; {
			rest := max(len(left)-pageRows, 0)
			page, err := s.auditPage(ctx, selectAudit+"WHERE seq IN "+numbers(left[rest:])+" ORDER BY seq DESC")
			if err != nil {
				yield(AuditRow{}, err)
				return
			}
			for _, row := range page {
				if !yield(row, nil) {
					return
				}
				rest, _ = slices.BinarySearch(left, row.Seq)
			}
			left = left[:rest]
		}
	}
}

// AuditSeqsOf returns the numbers of one action's rows, in rising order. An id that is refused again and
// again has any number, so it gives those that the database marks as its start or end, and the newest limit.
func (s *Store) AuditSeqsOf(ctx context.Context, action string, limit int) ([]int64, error) {
	return fetch(ctx, s, oneColumn[int64], `SELECT seq FROM audit WHERE action = $1 AND started IS NOT NULL
		UNION SELECT seq FROM (SELECT seq FROM audit WHERE action = $1 ORDER BY seq DESC LIMIT $2) AS newest
		ORDER BY seq`, action, limit)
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
