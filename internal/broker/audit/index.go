package audit

import (
	"context"
	"encoding/binary"
	"log/slog"
	"slices"
)

// blocksAtOnce is how many blocks one query reads a part of.
const blocksAtOnce = 64

// keepIndexed summarises each block as it fills. Searches do not depend on it, except for speed.
func (l *Log) keepIndexed(ctx context.Context, log *slog.Logger) {
	var done int64
	for {
		var err error
		if done, err = l.index(ctx, done); err != nil && ctx.Err() == nil {
			log.Warn("audit: cannot update the search index", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-l.grown:
		}
	}
}

// index summarises the full blocks past the record numbered done, and returns how far it came.
func (r *Reader) index(ctx context.Context, done int64) (int64, error) {
	first, last, err := r.store.AuditBounds(ctx)
	if err != nil {
		return done, err
	}
	last -= last % blockSize
	err = r.eachGroup(ctx, &Filter{}, max(first, done+1), last, func(g group) (bool, error) {
		for _, block := range g.plain {
			s, err := r.summarise(ctx, block)
			if err == nil && s.count == blockSize {
				err = r.store.SaveAuditBlock(ctx, block, s.parts())
			}
			if err != nil {
				return false, err
			}
		}
		return true, nil
	})
	if err != nil {
		return done, err
	}
	return last, nil
}

func (r *Reader) summarise(ctx context.Context, block int64) (*summary, error) {
	s := &summary{}
	from, to := blockBounds(block)
	for record, err := range r.records(ctx, from, to) {
		if err != nil {
			return nil, err
		}
		s.add(record)
	}
	return s, nil
}

// group is a run of blocks.
type group struct {
	indexed []int64 // those that have an index and overlap the filter's times
	plain   []int64 // those that have none, and must be read record by record
}

// eachGroup visits the blocks that hold the records first to last, newest first, while visit wants more.
func (r *Reader) eachGroup(ctx context.Context, f *Filter, first, last int64, visit func(group) (more bool, err error)) error {
	// A search that ends in the newest blocks should not pay for a whole group.
	for top, size := blockOf(last), 4; first <= last && top >= blockOf(first); size = min(2*size, blocksAtOnce) {
		var blocks []int64
		for ; top >= blockOf(first) && len(blocks) < size; top-- {
			blocks = append(blocks, top)
		}
		g, err := r.group(ctx, f, blocks, first, last)
		if err != nil {
			return err
		}
		if more, err := visit(g); !more || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *Reader) group(ctx context.Context, f *Filter, blocks []int64, first, last int64) (group, error) {
	g := group{plain: slices.Clone(blocks)}
	since, until := f.span()
	err := r.store.AuditIndex(ctx, partSpan, blocks, func(block int64, span []byte) error {
		if from, to := blockBounds(block); from < first || to > last || len(span) != 16 {
			return nil
		}
		g.plain = slices.DeleteFunc(g.plain, func(b int64) bool { return b == block })
		if int64(binary.LittleEndian.Uint64(span)) <= until && int64(binary.LittleEndian.Uint64(span[8:])) >= since {
			g.indexed = append(g.indexed, block)
		}
		return nil
	})
	return g, err
}

// sift returns the blocks for whose part keep says true.
func (r *Reader) sift(ctx context.Context, part string, blocks []int64, keep func(block int64, data []byte) (bool, error)) ([]int64, error) {
	var kept []int64
	err := r.store.AuditIndex(ctx, part, blocks, func(block int64, data []byte) error {
		ok, err := keep(block, data)
		if ok {
			kept = append(kept, block)
		}
		return err
	})
	return kept, err
}
