package jobs

import (
	"context"
	"errors"
	"math"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

// maxReaderStall is how long a job waits for a reader that would lose output, and has stopped reading.
const maxReaderStall = time.Second

// reader is one reading of a job. Its fields change under the job's lock.
type reader struct {
	at    [2]int64
	moved time.Time
}

// awaitReaders waits while a reader is so far behind in an output that it would soon lose some.
func (j *Job) awaitReaders(i int) {
	for {
		_, end := j.outputs[i].bounds()
		var patience time.Duration
		j.mu.Lock()
		for r := range j.readers {
			if end-r.at[i] > MaxJobSpool-2*wire.MaxData {
				patience = max(patience, maxReaderStall-time.Since(r.moved))
			}
		}
		if patience <= 0 {
			j.mu.Unlock()
			return
		}
		changed := j.changed.next()
		j.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(patience):
		}
	}
}

// Read answers a call of [api.ToolJobOutput] on stream, all but the sending of its exit.
// It sends at most start.MaxOutput bytes of each output, if that is set.
func (j *Job) Read(ctx context.Context, stream *wire.Stream, start *wire.Start) (wire.Exit, error) {
	if wait := time.Duration(start.Args.Wait); wait > 0 {
		j.awaitNews(ctx, start, wait)
	}
	position, err := j.locate(start)
	if err != nil {
		return wire.Exit{}, err
	}
	if err := stream.Position(position); err != nil {
		return wire.Exit{}, err
	}
	r := &reader{at: [2]int64{position.From.Stdout, position.From.Stderr}}
	j.move(r, r.at)
	defer j.leave(r)
	limit := [2]int64{math.MaxInt64, math.MaxInt64}
	if start.MaxOutput > 0 {
		limit = [2]int64{position.Show.Stdout + start.MaxOutput, position.Show.Stderr + start.MaxOutput}
	}
	for {
		changed := j.nextChange()
		report := j.Report() // before the output, so that a job which has ended is read to its end
		more, err := j.sendUpTo(stream, r, limit)
		if err != nil || more || !report.Running() || !start.Args.Follow {
			return wire.Exit{Job: &report, More: more}, err
		}
		if err := stream.Flush(); err != nil {
			return wire.Exit{}, err
		}
		select {
		case <-changed:
		case <-j.done:
		case <-ctx.Done():
			return wire.Exit{}, context.Cause(ctx)
		}
	}
}

func (j *Job) nextChange() <-chan struct{} {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.changed.next()
}

// awaitNews waits until there is output that the caller has not seen, or the job has ended.
func (j *Job) awaitNews(ctx context.Context, start *wire.Start, wait time.Duration) {
	ctx, stop := context.WithTimeout(ctx, wait)
	defer stop()
	for {
		changed := j.nextChange()
		for i, seen := range pair(&start.Seen) {
			if _, end := j.outputs[i].bounds(); end != max(0, *seen) {
				return
			}
		}
		select {
		case <-changed:
		case <-j.done:
			return
		case <-ctx.Done():
			return
		}
	}
}

// locate finds where a reading begins. The filter has to see what comes before the caller's part, so once
// the start of an output has been dropped, the first bytes that are kept serve only for that.
func (j *Job) locate(start *wire.Start) (wire.Position, error) {
	position := wire.Position{Show: start.Args.Offsets, TTY: j.tty}
	from, show := pair(&position.From), pair(&position.Show)
	for i := range j.outputs {
		first, end := j.outputs[i].bounds()
		if first > 0 {
			first = min(end, first+start.Lookback)
		}
		switch asked := *show[i]; {
		case asked > end:
			return position, api.Usage.Errorf("the offset %d is past the end of the output, which has %d bytes", asked, end)
		case asked < 0:
			*show[i] = max(first, end+asked)
		case asked < first:
			*show[i] = first
			position.Lost += first - asked
		}
		*from[i] = max(0, *show[i]-start.Lookback)
	}
	return position, nil
}

// sendUpTo sends what the outputs hold now. It reports whether it left some out: for the limit,
// or because the reader has fallen behind and must start again.
func (j *Job) sendUpTo(stream *wire.Stream, r *reader, limit [2]int64) (more bool, err error) {
	for i := range j.outputs {
		_, end := j.outputs[i].bounds()
		more = more || end > limit[i]
		end = min(end, limit[i])
		for at := r.at; at[i] < end; j.move(r, at) {
			at[i], err = j.table.copy(stream, i, &j.outputs[i], at[i], min(end, at[i]+chunkSize))
			if errors.Is(err, errDropped) {
				return true, nil
			} else if err != nil {
				return false, err
			}
		}
	}
	return more, nil
}

func (j *Job) move(r *reader, at [2]int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.readers == nil {
		j.readers = map[*reader]bool{}
	}
	j.readers[r] = true
	r.at, r.moved = at, time.Now()
	j.changed.fire()
}

func (j *Job) leave(r *reader) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.readers, r)
	j.changed.fire()
}
