package audit

import (
	"cmp"
	"context"
	"slices"
)

// List returns the newest records that pass the filter, newest first. For the next page, set
// Before to the Seq of the last one.
func (r *Reader) List(ctx context.Context, f Filter) ([]Record, error) {
	if f.Limit <= 0 {
		f.Limit = DefaultLimit
	}
	f.Limit = min(f.Limit, MaxLimit)
	s := &search{Reader: r, filter: &f, found: []Record{}}
	var err error
	if f.ID == "" {
		err = s.everywhere(ctx)
	}
	if id := cmp.Or(f.ID, f.Text); id != "" && err == nil {
		err = s.take(decodeRows(r.store.AuditRowsOf(ctx, id)))
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(s.found, func(a, b Record) int { return cmp.Compare(b.Seq, a.Seq) })
	s.found = slices.CompactFunc(s.found, func(a, b Record) bool { return a.Seq == b.Seq })
	return s.found[:min(len(s.found), f.Limit)], nil
}

// search is one List under way. A summary only proposes records: Filter.Match has the last word.
type search struct {
	*Reader
	filter *Filter
	found  []Record
}

func (s *search) wanted() int { return s.filter.Limit - len(s.found) }

func (s *search) take(records []*Record, err error) error {
	if err != nil {
		return err
	}
	for _, record := range records {
		if s.filter.Match(record) {
			s.found = append(s.found, *record)
		}
	}
	return nil
}

func (s *search) everywhere(ctx context.Context) error {
	first, last, err := s.store.AuditBounds(ctx)
	if err != nil {
		return err
	}
	if s.filter.Before != 0 {
		last = min(last, s.filter.Before-1)
	}
	for block := blockOf(last); first <= last && block >= blockOf(first) && s.wanted() > 0; block-- {
		if err := s.inBlock(ctx, block, bounds{first, last}); err != nil {
			return err
		}
	}
	return nil
}

// inBlock searches the records of a block, newest first.
func (s *search) inBlock(ctx context.Context, block int64, in bounds) error {
	var proposed []int64
	summarised, err := s.eachEntry(ctx, block, in, s.filter, func(seq int64, _ entry) {
		proposed = append(proposed, seq)
	})
	if err != nil {
		return err
	}
	if summarised {
		return s.readAt(ctx, proposed)
	}
	from, to := blockBounds(block)
	return s.readDown(ctx, min(to, in.last), from)
}

// readAt reads the records with these numbers, last first, until there are enough.
func (s *search) readAt(ctx context.Context, seqs []int64) error {
	for len(seqs) > 0 && s.wanted() > 0 {
		rest := max(len(seqs)-s.wanted(), 0)
		if err := s.take(decodeRows(s.store.AuditRowsAt(ctx, seqs[rest:]))); err != nil {
			return err
		}
		seqs = seqs[:rest]
	}
	return nil
}

func (s *search) readDown(ctx context.Context, from, to int64) error {
	for record, err := range s.records(ctx, from, to) {
		if err := s.take([]*Record{record}, err); err != nil || s.wanted() <= 0 {
			return err
		}
	}
	return nil
}
