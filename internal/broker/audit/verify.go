package audit

import (
	"context"
	"errors"
	"fmt"
	"math"

	"wardgate/internal/api"
	"wardgate/internal/broker/store"
)

// BrokenError says where the log stops being what was written.
type BrokenError struct {
	Seq  int64 // the record, if known
	Line int   // its line in an export
	Err  error
}

func (e *BrokenError) Error() string {
	switch {
	case e.Line > 0:
		return fmt.Sprintf("line %d: %v", e.Line, e.Err)
	case e.Seq != 0:
		return fmt.Sprintf("record %d: %v", e.Seq, e.Err)
	}
	return e.Err.Error()
}

func (e *BrokenError) Unwrap() error { return e.Err }

// Report describes a log that verified.
type Report struct {
	Records        int64
	Chains         int
	Last           api.Receipt // of the newest record: keep it to show a later cut
	Pruned         int64       // the records up to this one were removed by Prune
	Partial        bool        // a filtered export, which leaves records out
	ReceiptsPruned int         // receipts that are genuine, but whose records were pruned
}

// Verify checks every record, the search index, and that the log holds the record of each receipt.
// What is wrong with the log is a *BrokenError. Brokers may be writing meanwhile.
func (r *Reader) Verify(ctx context.Context, keys Keys, receipts ...api.Receipt) (Report, error) {
	v, err := newVerifier(keys, receipts)
	if err != nil {
		return Report{}, err
	}
	block := &summary{}
	for row, err := range r.store.AuditRows(ctx, math.MinInt64, math.MaxInt64) {
		if err != nil {
			return Report{}, err
		}
		record, err := v.next(row.Line)
		if err == nil && record.row(row.Line) != row {
			err = errors.New("its columns in the database disagree with what was signed")
		}
		if err != nil {
			return Report{}, &BrokenError{Seq: row.Seq, Err: err}
		}
		block.add(record)
		if record.Seq%blockSize != 0 {
			continue
		}
		// If records are missing, either finish reports the gap, or they were pruned and searches ignore the summary.
		if block.count == blockSize {
			if err := r.checkSummary(ctx, blockOf(record.Seq), block); err != nil {
				return Report{}, err
			}
		}
		block = &summary{}
	}
	return v.finish()
}

// checkSummary requires a block's summary to be absent, or exactly what its records give.
func (r *Reader) checkSummary(ctx context.Context, block int64, want *summary) error {
	got, err := r.store.AuditSummary(ctx, block, math.MinInt64, math.MaxInt64, true)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if got != want.stored() {
		from, to := blockBounds(block)
		err := fmt.Errorf("the search index of records %d to %d disagrees with what was signed", from, to)
		return &BrokenError{Err: err}
	}
	return nil
}

// verifier checks a sequence of lines, from a store or an export.
type verifier struct {
	keys     Keys
	receipts map[int64]api.Receipt // those whose record has not come yet
	heads    map[string]tip        // the last record seen of each chain
	gaps     [][2]int64
	report   Report
}

func newVerifier(keys Keys, receipts []api.Receipt) (*verifier, error) {
	v := &verifier{keys: keys, receipts: map[int64]api.Receipt{}, heads: map[string]tip{}}
	for _, receipt := range receipts {
		if err := keys.check(receipt); err != nil {
			return nil, fmt.Errorf("the receipt for record %d: %w", receipt.Seq, err)
		}
		if other, ok := v.receipts[receipt.Seq]; ok && other.Hash != receipt.Hash {
			return nil, &BrokenError{Seq: receipt.Seq, Err: errors.New("two receipts differ: the log was cut and written again")}
		}
		v.receipts[receipt.Seq] = receipt
	}
	return v, nil
}

func (v *verifier) next(line string) (*Record, error) {
	r, err := decode(line)
	if err != nil {
		return nil, err
	}
	receipt, err := v.keys.unseal(line, r.Seq, r.Chain)
	if err != nil {
		return nil, err
	}
	if err := v.link(r); err != nil {
		return nil, err
	}
	if held, ok := v.receipts[r.Seq]; ok && held.Hash != receipt.Hash {
		return nil, errors.New("it is not the record that the receipt is for: the log was cut and written again")
	}
	delete(v.receipts, r.Seq)
	v.heads[r.Chain] = tip{r.Seq, receipt.Hash}
	v.report.Records++
	v.report.Last, v.report.Pruned = receipt, max(v.report.Pruned, r.Pruned)
	return r, nil
}

// link checks a record's place. Whether a gap is allowed is known only at the end, as Prune
// writes its record after the ones that it removes.
func (v *verifier) link(r *Record) error {
	last := v.report.Last.Seq
	if r.Seq <= last {
		return fmt.Errorf("it is number %d and comes after number %d: records were reordered or repeated", r.Seq, last)
	}
	if r.Seq > last+1 {
		v.gaps = append(v.gaps, [2]int64{last + 1, r.Seq - 1})
	}
	head := v.heads[r.Chain]
	if len(v.gaps) > 0 && head.seq < v.gaps[len(v.gaps)-1][0] {
		return nil // the record before it in its chain may be one of the missing
	}
	if r.Prev != head.hash {
		return errors.New("it does not follow from the record before it in its chain")
	}
	return nil
}

func (v *verifier) finish() (Report, error) {
	for _, gap := range v.gaps {
		if gap[1] > v.report.Pruned && !v.report.Partial {
			from := max(gap[0], v.report.Pruned+1)
			return Report{}, &BrokenError{Seq: from, Err: fmt.Errorf("it is missing; the log goes on at record %d", gap[1]+1)}
		}
	}
	for seq := range v.receipts {
		if seq > v.report.Pruned {
			return Report{}, &BrokenError{Seq: seq, Err: v.absent()}
		}
		v.report.ReceiptsPruned++
	}
	v.report.Chains = len(v.heads)
	return v.report, nil
}

func (v *verifier) absent() error {
	if v.report.Partial {
		return errors.New("there is a receipt for it, but this filtered export leaves it out")
	}
	return fmt.Errorf("there is a receipt for it, but the log ends at record %d: its tail is cut off", v.report.Last.Seq)
}
