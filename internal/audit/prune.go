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
// rest verify. It does not check what it removes: Verify first.
func (l *Log) Prune(ctx context.Context, cutoff time.Time) (int64, error) {
	var first, last, count int64
	for record, err := range l.Scan(ctx, Filter{}, 0) {
		if err != nil {
			return 0, err
		}
		if !record.Time.Before(cutoff) {
			break
		}
		if count++; count == 1 {
			first = record.Seq
		}
		last = record.Seq
	}
	if count == 0 {
		return 0, nil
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
