package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// rounds is how many turns a contender's time is split into.
const rounds = 10

// An op does a workload once, and fails unless the answer is right.
type op func() error

// contender is one way to do a workload. One with no op sits the race out.
type contender struct {
	name  string
	do    op
	after op // if set, runs untimed after each do
}

// result is what a contender did in all its turns.
type result struct {
	took    []time.Duration // each op
	elapsed time.Duration
	warmUps int // the ops that did not count
	// The CPU time of the processes that the ops started, and of this one.
	clients, generator time.Duration
}

func (r result) median() time.Duration { return slices.Sorted(slices.Values(r.took))[len(r.took)/2] }

func (r result) perSecond() float64 { return float64(len(r.took)) / r.elapsed.Seconds() }

// race gives each contender about budget, in turns, with that many callers at once. A first turn
// warms up and does not count. A contender that has overrun its time skips turns.
func (b *bench) race(budget time.Duration, callers int, contenders ...contender) ([]result, error) {
	results := make([]result, len(contenders))
	for round := range rounds + 1 {
		for i, c := range contenders {
			r := &results[i]
			if c.do == nil || r.elapsed > budget*time.Duration(round)/rounds {
				continue
			}
			if err := b.turn(c, budget/rounds, callers, r); err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			if round == 0 {
				*r = result{warmUps: len(r.took)}
			}
		}
	}
	return results, nil
}

// medians races the contenders of a row that is not a headline. One with no op gets zero.
func (b *bench) medians(row string, contenders ...contender) ([]time.Duration, error) {
	results, err := b.race(b.budget/10, 1, contenders...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", row, err)
	}
	medians := make([]time.Duration, len(results))
	for i, r := range results {
		if r.took != nil {
			medians[i] = r.median()
		}
	}
	return medians, nil
}

// turn has each caller repeat the op until length has passed, and at least once.
func (b *bench) turn(c contender, length time.Duration, callers int, r *result) error {
	took := make([][]time.Duration, callers)
	clients := cpuTime(syscall.RUSAGE_CHILDREN)
	generator := cpuTime(syscall.RUSAGE_SELF)
	start := time.Now()
	group, ctx := errgroup.WithContext(b.ctx)
	for i := range callers {
		group.Go(func() (err error) {
			for more := true; more && err == nil; more = time.Since(start) < length && ctx.Err() == nil {
				begin := time.Now()
				err = c.do()
				took[i] = append(took[i], time.Since(begin))
				if err == nil && c.after != nil {
					err = c.after()
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	r.elapsed += time.Since(start)
	r.clients += cpuTime(syscall.RUSAGE_CHILDREN) - clients
	r.generator += cpuTime(syscall.RUSAGE_SELF) - generator
	r.took = append(r.took, slices.Concat(took...)...)
	return b.ctx.Err()
}

func cpuTime(who int) time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(who, &usage) // it fails only for an unknown who
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
