package audit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"wardgate/internal/broker/store"
)

// followEvery is how often Follow looks for new records. Looking costs Append nothing, and
// works from any process.
const followEvery = 100 * time.Millisecond

// Reader reads the log. Only its Verify checks signatures.
type Reader struct{ store *store.Store }

// NewReader returns a reader of the log in a store.
func NewReader(s *store.Store) *Reader { return &Reader{s} }

// Lookup tells what became of an action: it returns its end record, else its start record, else
// its latest record, else store.ErrNotFound. The caller checks whose action it is.
func (r *Reader) Lookup(ctx context.Context, id string) (*Record, error) {
	var found *Record
	for record, err := range r.recordsOf(ctx, id) {
		if err != nil || record.Phase == End {
			return record, err
		}
		if found == nil || record.Phase == Start {
			found = record
		}
	}
	if found == nil {
		return nil, store.ErrNotFound
	}
	return found, nil
}

// recordsOf yields the records of an action, newest first.
func (r *Reader) recordsOf(ctx context.Context, id string) iter.Seq2[*Record, error] {
	seqs, err := r.store.AuditSeqsOf(ctx, id, MaxLimit)
	if err != nil {
		return func(yield func(*Record, error) bool) { yield(nil, err) }
	}
	return decodeRows(r.store.AuditRowsAt(ctx, seqs))
}

// Last returns the Seq of the newest record, or 0.
func (r *Reader) Last(ctx context.Context) (int64, error) {
	_, last, err := r.store.AuditBounds(ctx)
	return last, err
}

// Scan yields the records that pass the filter, oldest first and without limit.
func (r *Reader) Scan(ctx context.Context, f Filter) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		for record, err := range r.records(ctx, 1, math.MaxInt64) {
			if (err != nil || f.Match(record)) && !yield(record, err) {
				return
			}
		}
	}
}

// Follow passes to visit each record past after that passes the filter, in order, as any broker
// writes it. It outlasts a database that is away, and ends when ctx does or visit fails.
func (r *Reader) Follow(ctx context.Context, f Filter, after int64, visit func(*Record) error) error {
	for {
		for record, err := range r.records(ctx, after+1, math.MaxInt64) {
			if errors.Is(err, store.ErrUnavailable) {
				break
			}
			if err == nil && f.Match(record) {
				err = visit(record)
			}
			if err != nil {
				return err
			}
			after = record.Seq
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followEvery):
		}
	}
}

// records yields the records from one number to another, upwards or downwards, until an error.
func (r *Reader) records(ctx context.Context, from, to int64) iter.Seq2[*Record, error] {
	return decodeRows(r.store.AuditRows(ctx, from, to))
}

func decodeRows(rows iter.Seq2[store.AuditRow, error]) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		for row, err := range rows {
			var record *Record
			if err == nil {
				record, err = decodeRow(row)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

func decodeRow(row store.AuditRow) (*Record, error) {
	record, err := decode(row.Line)
	if err == nil && record.Seq != row.Seq {
		err = fmt.Errorf("it says that it is record %d", record.Seq)
	}
	if err != nil {
		return nil, &BrokenError{Seq: row.Seq, Err: err}
	}
	return record, nil
}
