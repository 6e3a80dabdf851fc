// Package audit keeps the signed record of every action. A broker writes through [Open] and
// [Log.Append]; anyone with the store reads, searches and verifies through [NewReader].
//
// Records are numbered without gaps across all brokers. Each broker links its own by hash and
// signs them with its own key. That shows any edit, removal or reordering, with two exceptions:
// a cut-off tail shows only against a receipt, and whoever holds a trusted private key can
// rewrite that key's records. The package masks no secrets.
package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/store"
)

// MaxID is the length of the longest action id.
const MaxID = 128

// ErrStarted means that the action has a start record already, on this broker or another.
var ErrStarted = errors.New("an action with this id has started already")

// ErrEnded means the same for an end record.
var ErrEnded = errors.New("the end of this action is on record already")

// Options configures a Log.
type Options struct {
	Dir string           // the state directory, which holds the key; one is made if there is none
	Now func() time.Time // default time.Now
	Log *slog.Logger     // default none
}

// Log appends to one broker's chain. Its methods are safe for concurrent use.
type Log struct {
	*Reader
	dir    string
	key    *Signer
	writer *store.AuditWriter
	now    func() time.Time

	mu       sync.Mutex // guards queue, ahead and foreseen
	queue    []*pending
	ahead    tip  // where the log will end if all that is queued commits as it is drafted
	foreseen bool // ahead is known

	// Whoever holds committing writes all that is queued, so that callers who arrive during one
	// commit share the next, and a lone caller hands nothing to another goroutine.
	committing sync.Mutex // guards tip, and a pending once it has left the queue
	tip        tip

	stop    context.CancelFunc
	indexer sync.WaitGroup
}

// tip is the end of the log as this broker last saw it committed.
type tip struct {
	seq  int64
	hash string // of this chain's last record
}

type pending struct {
	record  *Record
	rest    []byte
	draft   *draft // made again if the log turns out to end elsewhere
	receipt api.Receipt
	err     error
	done    bool
}

// Open opens the log for appending.
func Open(s *store.Store, o Options) (*Log, error) {
	key, err := ensureSigner(o.Dir)
	if err != nil {
		return nil, err
	}
	writer, err := s.AuditWriter(context.Background())
	if err != nil {
		return nil, err
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	l := &Log{Reader: NewReader(s), dir: o.Dir, key: key, writer: writer, now: o.Now}
	if err := l.commit(context.Background(), nil); err != nil { // finds the tip
		return nil, errors.Join(err, writer.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.indexer.Go(func() { l.keepSummarised(ctx, o.Log) })
	return l, nil
}

// Close ends the log's background work. It leaves the store open.
func (l *Log) Close() error {
	l.stop()
	l.indexer.Wait()
	return l.writer.Close()
}

// Signed reports whether r is on this broker's chain.
func (l *Log) Signed(r *Record) bool { return r.Chain == l.key.chain }

// Append fills in the first fields of r, shortens it if it is Refused, and returns once the record would survive
// the death of this process.
// It outlasts the cancellation of ctx, as an interrupted action needs its record too.
//
// A second Start for an id gives ErrStarted, and a second End ErrEnded. After any other error the
// action must not run, though its record may have been written.
func (l *Log) Append(ctx context.Context, r *Record) (api.Receipt, error) {
	if len(r.ID) > MaxID || strings.ContainsFunc(r.ID, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return api.Receipt{}, fmt.Errorf("an action's id is at most %d printable ASCII characters", MaxID)
	}
	if r.Phase == Start && r.ID == "" {
		return api.Receipt{}, errors.New("a start record needs the action's id")
	}
	if r.Phase == Refused {
		r.shorten()
	}
	rest, err := encodeRest(r)
	if err != nil {
		return api.Receipt{}, err
	}
	var receipt api.Receipt
	write := func() (err error) {
		receipt, err = l.write(ctx, &pending{record: r, rest: rest})
		return err
	}
	switch r.Phase {
	case Admin:
		err = l.store.WithReserve(ctx, write)
	case End:
		err = write()
	default:
		if err = l.store.CheckRoom(ctx, int64(len(rest))); err == nil {
			err = write()
		}
	}
	return receipt, err
}

// enqueue returns the draft of p, or nil if its place in the log cannot be foreseen.
func (l *Log) enqueue(p *pending) *draft {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.foreseen {
		p.draft = l.newDraft(l.ahead, p.rest)
		l.ahead = p.draft.tip()
	}
	l.queue = append(l.queue, p)
	return p.draft
}

// foresee follows a commit. Once a draft has proved wrong, none is made ahead until the queue is empty.
func (l *Log) foresee() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		l.ahead, l.foreseen = l.tip, l.writer.Alone()
	} else if next := l.queue[0].draft; next == nil || next.after != l.tip {
		l.foreseen = false
	}
}

func (l *Log) write(ctx context.Context, p *pending) (api.Receipt, error) {
	if d := l.enqueue(p); d != nil {
		d.sign(l.key)
	}
	l.committing.Lock()
	defer l.committing.Unlock()
	if !p.done {
		runtime.Gosched() // whoever is ready to run may be about to append, and can share this commit
	}
	for !p.done {
		l.commitQueue(ctx)
	}
	return p.receipt, p.err
}

// maxBatch keeps one transaction short.
const maxBatch = 256

func (l *Log) commitQueue(ctx context.Context) {
	batch := l.dequeue(maxBatch)
	err := l.commit(ctx, batch)
	if errors.Is(err, store.ErrUnavailable) {
		batch = append(batch, l.dequeue(-1)...) // or each batch would wait out a timeout in turn
	}
	l.foresee()
	for _, p := range batch {
		p.done = true
		if err != nil {
			p.receipt, p.err = api.Receipt{}, fmt.Errorf("cannot write the audit record: %w", err)
		}
	}
}

// dequeue takes up to n from the queue, or all if n is negative.
func (l *Log) dequeue(n int) []*pending {
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := l.queue
	if n < 0 || n >= len(batch) {
		l.queue = nil
		return batch
	}
	l.queue = batch[n:]
	return batch[:n:n]
}

// commit moves the tip only when a commit is known to have happened. If one happened unbeknown,
// the next finds the log longer than it thought, and carries on from what is there.
func (l *Log) commit(ctx context.Context, batch []*pending) error {
	if l.writer.Alone() && len(batch) > 0 && len(batch) <= store.MaxTry {
		if added, err := l.try(ctx, batch); added || err != nil {
			return err
		}
	}
	next := l.tip
	err := l.writer.Extend(ctx, l.key.chain, next.seq, func(end store.AuditEnd) (err error) {
		next.seq = max(next.seq, end.Seq) // if rows have vanished, the gap stays as evidence
		if end.Line != "" {
			_, next.hash, _ = split(end.Line)
		}
		for _, p := range batch {
			if next, err = l.add(next, p, end.Add); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		l.tip = next
	}
	return err
}

// try commits the batch on the guess that nothing in it conflicts.
func (l *Log) try(ctx context.Context, batch []*pending) (added bool, err error) {
	next, rows := l.tip, make([]store.AuditRow, 0, len(batch))
	for _, p := range batch {
		next, _ = l.add(next, p, func(row store.AuditRow) (bool, error) {
			rows = append(rows, row)
			return true, nil
		})
	}
	if added, err = l.writer.Try(ctx, rows); added {
		l.tip = next
	}
	return added, err
}

// add seals a record as the one after at, inserts it, and returns the tip that follows. A conflict
// of this record alone goes to its caller, and leaves the tip where it was.
func (l *Log) add(at tip, p *pending, insert func(store.AuditRow) (bool, error)) (tip, error) {
	if p.draft == nil || p.draft.after != at {
		p.draft = l.newDraft(at, p.rest)
	}
	r, d := p.record, p.draft
	d.sign(l.key)
	r.Version = Version
	r.Seq = d.receipt.Seq
	r.Chain = l.key.chain
	r.Prev = at.hash
	r.Time = d.time
	row := r.row(d.line)
	row.Ended = r.Phase == End
	if added, err := insert(row); !added {
		p.err = ErrStarted
		if row.Ended {
			p.err = ErrEnded
		}
		return at, err
	}
	p.receipt, p.err = d.receipt, nil
	return d.tip(), nil
}

func (r *Record) row(line string) store.AuditRow {
	return store.AuditRow{Seq: r.Seq, Chain: r.Chain, Action: r.ID, Started: r.Phase == Start, Line: line}
}
