package audit

import (
	"context"
	"fmt"
	"time"
)

// ToolPrune is the Tool of the record that Prune writes.
const ToolPrune = "audit.prune"

// Prune removes the oldest records, up to the first that is not from before the cutoff, and
// returns how many. It first appends a signed record of how far it goes, which is what lets the
// rest verify. Of the records that it removes it verifies only the last: call Verify first to know
// that the others were intact.
func (l *Log) Prune(ctx context.Context, cutoff time.Time) (int64, error) {
	var first, last, count int64
	for record, err := range l.Scan(ctx, Filter{}) {
		if err != nil {
			return 0, err
		}
		if !record.Time.Before(cutoff) {
			break
		}
		count++
		if count == 1 {
			first = record.Seq
		}
		last = record.Seq
	}
	if count == 0 {
		return 0, nil
	}
	if err := l.checkAge(ctx, last, cutoff); err != nil {
		return 0, err
	}
	_, err := l.Append(ctx, &Record{
		Phase: Admin, Tool: ToolPrune, Pruned: last,
		Line: fmt.Sprintf("removed records %d to %d, from before %s", first, last, cutoff.UTC().Format(time.RFC3339)),
	})
	// One block at a time, so that a broker never waits long.
	for block := blockOf(first); block <= blockOf(last) && err == nil; block++ {
		_, to := blockBounds(block)
		err = l.store.DropAudit(ctx, min(to, last), block)
	}
	if err != nil {
		return 0, err
	}
	return count, nil
}

// checkAge requires a trusted signature on the time of a record. Otherwise backdating recent
// records in the database would have the next Prune remove them, and vouch for it.
func (l *Log) checkAge(ctx context.Context, seq int64, cutoff time.Time) error {
	keys, err := TrustedKeys(l.dir)
	if err != nil {
		return err
	}
	for row, err := range l.store.AuditRows(ctx, seq, seq) {
		if err != nil {
			return err
		}
		record, err := decodeRow(row)
		if err != nil {
			return err
		}
		if _, err := keys.unseal(row.Line, seq, record.Chain); err != nil {
			return &BrokenError{Seq: seq, Err: err}
		}
		if record.Time.Before(cutoff) {
			return nil
		}
	}
	return fmt.Errorf("record %d was removed or replaced meanwhile, perhaps by another broker's pruning", seq)
}
