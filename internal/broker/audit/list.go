package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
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

// search is one List under way. The index only proposes records: Filter.Match has the last word.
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
	return s.eachGroup(ctx, s.filter, first, last, func(g group) (bool, error) {
		proposed, err := s.propose(ctx, g.indexed)
		if err != nil {
			return false, err
		}
		blocks := slices.AppendSeq(g.plain, maps.Keys(proposed))
		slices.Sort(blocks)
		for _, block := range slices.Backward(blocks) {
			from, to := blockBounds(block)
			if offsets, ok := proposed[block]; ok {
				err = s.readAt(ctx, from, offsets)
			} else {
				err = s.readDown(ctx, min(to, last), from)
			}
			if err != nil || s.wanted() <= 0 {
				return false, err
			}
		}
		return true, nil
	})
}

// propose returns, by block, the offsets of the records that the index cannot rule out.
func (s *search) propose(ctx context.Context, blocks []int64) (proposed map[int64][]int, err error) {
	needle := strings.ToLower(s.filter.Text)
	if needle != "" {
		blocks, err = s.sift(ctx, partGrams, blocks, func(_ int64, grams []byte) (bool, error) {
			return mayContain(grams, needle), nil
		})
		if err != nil {
			return nil, err
		}
	}
	proposed = map[int64][]int{}
	var scratch []int
	blocks, err = s.sift(ctx, partColumns, blocks, func(block int64, part []byte) (bool, error) {
		c, err := readColumns(part)
		scratch = c.pick(scratch[:0], s.filter)
		proposed[block] = slices.Clone(scratch)
		return len(scratch) > 0, err
	})
	if needle == "" || err != nil {
		return proposed, err
	}
	return proposed, s.store.AuditIndex(ctx, partText, blocks, func(block int64, part []byte) (err error) {
		proposed[block], err = containing(part, proposed[block], []byte(needle))
		return err
	})
}

// readAt reads the records at these offsets from the one numbered base, last first, until there are enough.
func (s *search) readAt(ctx context.Context, base int64, offsets []int) error {
	for len(offsets) > 0 && s.wanted() > 0 {
		rest := max(len(offsets)-s.wanted(), 0)
		var seqs []int64
		for _, offset := range offsets[rest:] {
			seqs = append(seqs, base+int64(offset))
		}
		if err := s.take(decodeRows(s.store.AuditRowsAt(ctx, seqs))); err != nil {
			return err
		}
		offsets = offsets[:rest]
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
