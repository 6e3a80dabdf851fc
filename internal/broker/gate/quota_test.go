package gate

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestEachAgentHasItsOwnQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuota(1)
		try := func(agent string) bool {
			taken, _ := q.take(agent)
			return taken
		}
		if !try("a") || try("a") || !try("b") {
			t.Fatal("each agent must get exactly one")
		}
		ctx, leave := context.WithCancel(t.Context())
		ended := make(chan error, 2)
		for range 2 {
			go func() { ended <- q.wait(ctx, "a") }()
		}
		for turn, agent := range []string{"b", "a"} {
			synctest.Wait()
			q.release(agent)
			synctest.Wait()
			if len(ended) != turn {
				t.Fatalf("%d got in after a release by %s", len(ended), agent)
			}
		}
		leave()
		if first, second := <-ended, <-ended; first != nil || !errors.Is(second, context.Canceled) {
			t.Errorf("got %v and %v", first, second)
		}
		q.release("a")
		if len(q.held) > 0 {
			t.Errorf("still counted: %v", q.held)
		}
	})
}
