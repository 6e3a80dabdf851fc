package audit

import (
	"cmp"
	"context"
	"iter"
	"slices"
)

// List returns the newest records that pass the filter, newest first. For the next page, set
// Before to the Seq of the last one.
func (r *Reader) List(ctx context.Context, f Filter) ([]Record, error) {
	found := []Record{}
	s := r.newSearch(&f, func(record *Record) error {
		if f.Short {
			record.shorten()
		}
		found = append(found, *record)
		return nil
	})
	var err error
	if f.ID == "" {
		err = s.everywhere(ctx)
	}
	for _, id := range append([]string{f.ID}, f.needles()...) {
		if id != "" && err == nil {
			s.wanted = f.Limit
			err = s.take(ctx, r.recordsOf(ctx, id))
		}
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b Record) int { return cmp.Compare(b.Seq, a.Seq) })
	found = slices.CompactFunc(found, func(a, b Record) bool { return a.Seq == b.Seq })
	return found[:min(len(found), f.Limit)], nil
}

// Each passes to visit, one at a time, what List would return for a filter that has no id and no text.
func (r *Reader) Each(ctx context.Context, f Filter, visit func(*Record) error) error {
	return r.newSearch(&f, visit).everywhere(ctx)
}

// search is one List or Each under way. A summary only proposes records: Filter.Match has the last word.
type search struct {
	*Reader
	filter     *Filter
	visit      func(*Record) error
	wanted     int
	superseded map[int64][]int64 // by block, once it is read: see movedOn
}

func (r *Reader) newSearch(f *Filter, visit func(*Record) error) *search {
	if f.Limit <= 0 {
		f.Limit = DefaultLimit
	}
	f.Limit = min(f.Limit, MaxLimit)
	return &search{Reader: r, filter: f, visit: visit, wanted: f.Limit, superseded: map[int64][]int64{}}
}

// take visits the records that pass the filter, until there are enough.
func (s *search) take(ctx context.Context, records iter.Seq2[*Record, error]) error {
	for record, err := range records {
		if err != nil {
			return err
		}
		if !s.filter.Match(record) {
			continue
		}
		old, err := s.movedOn(ctx, record.Seq, record.Phase)
		if err == nil && !old {
			s.wanted--
			err = s.visit(record)
		}
		if err != nil || s.wanted <= 0 {
			return err
		}
	}
	return nil
}

// endPhase is in the line of every End record and of no other, since JSON escapes the quotes in a text.
const endPhase = `"phase":"` + string(End) + `"`

// movedOn reports whether Filter.Current leaves a record out.
func (s *search) movedOn(ctx context.Context, seq int64, phase Phase) (old bool, err error) {
	if !slices.Contains(s.filter.Current, phase) {
		return false, nil
	}
	block := blockOf(seq)
	if s.superseded[block] == nil {
		from, to := blockBounds(block)
		s.superseded[block], err = s.store.AuditSuperseded(ctx, from, to, endPhase)
	}
	_, old = slices.BinarySearch(s.superseded[block], seq)
	return old, err
}

func (s *search) everywhere(ctx context.Context) error {
	first, last, err := s.store.AuditBounds(ctx)
	if err != nil {
		return err
	}
	if s.filter.Before != 0 {
		last = min(last, s.filter.Before-1)
	}
	lowest := max(first, s.filter.After+1)
	for block := blockOf(last); lowest <= last && block >= blockOf(lowest) && s.wanted > 0; block-- {
		if err := s.inBlock(ctx, block, bounds{first, last}); err != nil {
			return err
		}
	}
	return nil
}

// inBlock searches the records of a block, newest first.
func (s *search) inBlock(ctx context.Context, block int64, in bounds) error {
	var proposed []int64
	var unread error
	summarised, err := s.eachEntry(ctx, block, in, s.filter, func(seq int64, e entry) {
		if unread != nil {
			return
		}
		var old bool
		if old, unread = s.movedOn(ctx, seq, Phase(e.labels[byPhase])); !old {
			proposed = append(proposed, seq)
		}
	})
	if err := cmp.Or(err, unread); err != nil {
		return err
	}
	if summarised {
		return s.readAt(ctx, proposed)
	}
	from, to := blockBounds(block)
	return s.take(ctx, s.records(ctx, min(to, in.last), max(from, s.filter.After+1)))
}

// readAt reads the records with these numbers, last first, until there are enough.
func (s *search) readAt(ctx context.Context, seqs []int64) error {
	for len(seqs) > 0 && s.wanted > 0 {
		rest := max(len(seqs)-s.wanted, 0)
		if err := s.take(ctx, decodeRows(s.store.AuditRowsAt(ctx, seqs[rest:]))); err != nil {
			return err
		}
		seqs = seqs[:rest]
	}
	return nil
}
