package gate

import (
	"testing"
	"time"
)

func TestChildrenAreBoundedForEachAgent(t *testing.T) {
	f := families{parents: map[string]*parent{}, shares: map[string]*share{}}
	now := time.Now()
	enter := func(agent string) (*parent, time.Duration, error) {
		return f.enter(&parent{ID: agent + "-line", Caller: Caller{Agent: agent}}, now)
	}
	var busy *parent
	for range MaxChildren {
		var err error
		if busy, _, err = enter("busy"); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := enter("busy"); err == nil {
		t.Fatal("a child past the limit got in")
	}
	var delay time.Duration
	for range 2 * MaxChildRate {
		f.leave(busy)
		_, delay, _ = enter("busy")
	}
	if delay < time.Second {
		t.Errorf("after two seconds' worth of children, the next waits %v", delay)
	}
	calm, delay, err := enter("calm")
	if err != nil || delay > 0 {
		t.Fatalf("another agent's child waits %v: %v", delay, err)
	}
	f.leave(calm)
	f.forgetIfIdle(calm)
	f.forgetIfIdle(busy)
	if len(f.parents) != 1 || len(f.shares) != 1 || f.parents[busy.ID] != busy {
		t.Errorf("kept %v and %v", f.parents, f.shares)
	}
}
