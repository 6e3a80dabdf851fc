package quota

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestEachAgentHasItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(1)
		if !q.Try("a") || q.Try("a") || !q.Try("b") {
			t.Fatal("each agent must get exactly one")
		}
		ctx, leave := context.WithCancel(t.Context())
		ended := make(chan error, 2)
		for range 2 {
			go func() { ended <- q.Wait(ctx, "a") }()
		}
		for turn, agent := range []string{"b", "a"} {
			synctest.Wait()
			q.Release(agent)
			if synctest.Wait(); len(ended) != turn {
				t.Fatalf("%d got in after a release by %s", len(ended), agent)
			}
		}
		leave()
		if first, second := <-ended, <-ended; first != nil || !errors.Is(second, context.Canceled) {
			t.Errorf("got %v and %v", first, second)
		}
		if q.Release("a"); len(q.held) > 0 {
			t.Errorf("still counted: %v", q.held)
		}
	})
}
