package budget

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestGreedyAgentsLeaveRoomForTheNext(t *testing.T) {
	p := NewPool(256, 64)
	for i, want := range []int64{64, 64, 64, 32, 16, 8} {
		h := p.Hold(fmt.Sprint(i))
		for h.Try(h.Size() + 1) {
		}
		if h.Size() != want {
			t.Errorf("agent %d got %d, want %d", i, h.Size(), want)
		}
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(4, 1)
		first, second := p.Hold("a"), p.Hold("a")
		if err := first.Wait(t.Context(), 9); err != nil || first.Size() != 1 {
			t.Fatalf("more than the share: got %d, %v", first.Size(), err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := second.Wait(ctx, 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		first.Release()
		if p.Used() != 0 || len(p.waiters) > 0 {
			t.Errorf("%d is still used, and %d wait", p.Used(), len(p.waiters))
		}
	})
}

// Holds that grow at random never pass a limit, and all end: synctest fails on a deadlock.
func TestRandomHoldsStayWithinTheLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total, share = 100, 40
		p := NewPool(total, share)
		var all atomic.Int64
		var each [5]atomic.Int64
		var callers sync.WaitGroup
		for i := range 200 {
			random, agent := rand.New(rand.NewPCG(1, uint64(i))), i%len(each)
			callers.Go(func() {
				h := p.Hold(fmt.Sprint(agent))
				defer h.Release()
				for range 3 {
					if err := h.Wait(t.Context(), random.Int64N(share+10)); err != nil {
						t.Error(err)
					}
					if sum, own := all.Add(h.Size()), each[agent].Add(h.Size()); sum > total || own > share {
						t.Errorf("%d in all, and %d for one agent", sum, own)
					}
					time.Sleep(time.Duration(random.IntN(100)))
					all.Add(-h.Size())
					each[agent].Add(-h.Size())
				}
			})
		}
		callers.Wait()
		if p.Used() != 0 || len(p.held) > 0 {
			t.Errorf("still held: %v", p.held)
		}
	})
}
