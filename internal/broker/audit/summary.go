package audit

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/broker/store"
)

// Indexes that the database keeps would make every append several times dearer, and decoding every
// record would make a search slow. Instead each full block of records gets a summary, while the broker
// is not busy: a row of text for each record, with the fields that a filter compares. A block without
// one is read record by record. Verify rebuilds the summaries, so they cannot be used to hide a record.
const blockSize = 1024

const (
	// These bytes do not occur in UTF-8.
	endField = "\xff"
	endRow   = "\xfe"
	tooLong  = "\xfd" // stands for a text over maxSummaryText, which a search reads from the record

	maxSummaryText = 16 << 10
)

func blockOf(seq int64) int64              { return (seq - 1) / blockSize }
func blockBounds(b int64) (from, to int64) { return b*blockSize + 1, (b + 1) * blockSize }

// entry is what a summary keeps of a record, but for its text.
type entry struct {
	time, duration int64 // in microseconds
	labels         [labelCount]string
}

func (r *Record) entry() entry {
	return entry{time: r.Time.UnixMicro(), duration: r.Duration.Microseconds(), labels: r.labels()}
}

// parseEntry reads one row. What it makes of a damaged row does not matter, since Verify reports that.
func parseEntry(row string) (e entry) {
	at, row, _ := strings.Cut(row, endField)
	duration, row, _ := strings.Cut(row, endField)
	e.time, _ = strconv.ParseInt(at, 10, 64)
	e.duration, _ = strconv.ParseInt(duration, 10, 64)
	for i := range e.labels {
		e.labels[i], row, _ = strings.Cut(row, endField)
	}
	return e
}

// summary builds the summary of a block from its records, in order.
type summary struct {
	count            int
	earliest, latest int64
	entries, texts   strings.Builder
}

func (s *summary) add(record *Record) {
	e := record.entry()
	if s.count == 0 {
		s.earliest = e.time
	}
	s.count++
	s.earliest = min(s.earliest, e.time)
	s.latest = max(s.latest, e.time)
	fields := append([]string{strconv.FormatInt(e.time, 10), strconv.FormatInt(e.duration, 10)}, e.labels[:]...)
	s.entries.WriteString(strings.Join(fields, endField) + endRow)
	text := record.searchText()
	if len(text) > maxSummaryText {
		text = tooLong
	}
	s.texts.WriteString(text + endRow)
}

func (s *summary) stored() store.AuditSummary {
	return store.AuditSummary{Earliest: s.earliest, Latest: s.latest, Entries: s.entries.String(), Texts: s.texts.String()}
}

// bounds are the numbers of the first and the last record that a search covers.
type bounds struct{ first, last int64 }

// eachEntry visits the entries of a block that may pass the filter, oldest first. It reports false, and
// visits nothing, if the block has no summary or is not whole: Verify checks only those of whole blocks.
func (r *Reader) eachEntry(
	ctx context.Context, block int64, in bounds, f *Filter, visit func(int64, entry),
) (bool, error) {
	seq, end := blockBounds(block)
	if seq < in.first || end > in.last {
		return false, nil
	}
	since, until := f.span()
	needles := f.needles()
	sum, err := r.store.AuditSummary(ctx, block, since, until, len(needles) > 0)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	mayHold := textFilter(needles, sum.Entries)
	if !mayHold(sum.Texts, sum.Entries) || !strings.Contains(sum.Entries, f.Agent) {
		return true, ctx.Err()
	}
	for ; sum.Entries != ""; seq++ {
		var row, text string
		row, sum.Entries, _ = strings.Cut(sum.Entries, endRow)
		text, sum.Texts, _ = strings.Cut(sum.Texts, endRow)
		if !mayHold(text, row) {
			continue
		}
		if e := parseEntry(row); e.time >= since && e.time <= until && f.acceptsLabels(&e.labels) {
			visit(seq, e)
		}
	}
	return true, ctx.Err()
}

// textFilter tells whether the text and the row of a record, or those of its whole block, may have every needle.
// A needle may be a parent's id, which is the last field of a row.
func textFilter(needles []string, entries string) func(text, row string) bool {
	lower, isParent := make([]string, len(needles)), make([]bool, len(needles))
	for i, needle := range needles {
		lower[i] = strings.ToLower(needle)
		isParent[i] = strings.Contains(entries, endField+needle+endRow)
	}
	return func(text, row string) bool {
		for i, needle := range needles {
			if !strings.Contains(text, lower[i]) && (!isParent[i] || !strings.Contains(row, needle)) {
				return strings.Contains(text, tooLong)
			}
		}
		return true
	}
}

// keepSummarised summarises full blocks in each second in which less than a block was appended.
func (l *Log) keepSummarised(ctx context.Context, log *slog.Logger) {
	var seen, done int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		l.committing.Lock()
		tip := l.tip.seq
		l.committing.Unlock()
		busy := tip-seen >= blockSize
		seen = tip
		if busy || tip-done < blockSize {
			continue
		}
		var err error
		done, err = l.summariseAfter(ctx, done, time.Now().Add(time.Second))
		if err != nil && ctx.Err() == nil {
			log.Warn("audit: cannot update the search index", "error", err)
		}
	}
}

// summariseAfter summarises the full blocks past the record numbered done, until the deadline.
// It returns how far it came.
func (r *Reader) summariseAfter(ctx context.Context, done int64, deadline time.Time) (int64, error) {
	first, last, err := r.store.AuditBounds(ctx)
	if err != nil {
		return done, err
	}
	for block := blockOf(max(first, done+1)); block < blockOf(last+1) && time.Now().Before(deadline); block++ {
		if err := r.summariseBlock(ctx, block); err != nil {
			return done, err
		}
		_, done = blockBounds(block)
	}
	return done, nil
}

func (r *Reader) summariseBlock(ctx context.Context, block int64) error {
	_, err := r.store.AuditSummary(ctx, block, 0, 0, false)
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	var sum summary
	from, to := blockBounds(block)
	for record, err := range r.records(ctx, from, to) {
		if err != nil {
			return err
		}
		sum.add(record)
	}
	if sum.count != blockSize {
		return nil // it was pruned in part
	}
	return r.store.SaveAuditSummary(ctx, block, sum.stored())
}
