package approval

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

func mask(text string) string { return strings.ReplaceAll(text, "hunter2", "***") }

// save stores a pending approval of a line.
func save(t *testing.T, st *store.Store, line string, humanOnly bool) (*store.Approval, Held) {
	held := Held{View: View{Line: line}, Action: &Action{Request: api.Request{Args: api.Args{Command: line}}}}
	a := &store.Approval{ID: api.NewID(), Agent: "coder", HumanOnly: humanOnly, Expires: time.Now().Add(time.Minute)}
	storetest.Check(t, held.Pack(a, mask))
	storetest.Check(t, st.CreateApproval(t.Context(), a, nil))
	return a, held
}

type handlerFunc func(Request) (Answer, error)

func (f handlerFunc) Review(_ context.Context, r Request) (Answer, error) { return f(r) }

func TestTheFirstAnswerThatCountsHolds(t *testing.T) {
	t.Parallel()
	st := storetest.Open(t, storetest.SQLite(t))
	desk := NewDesk(st, slog.New(slog.DiscardHandler))
	defer desk.Close()
	handlers := Handlers{ByName: map[string]Handler{
		"slack":     fixed{Outcome: Approve, By: "U1"},
		"webhook":   fixed{Outcome: Approve},
		"llm-judge": handlerFunc(func(r Request) (Answer, error) { return Answer{Outcome: Deny, Reason: r.View.Line}, nil }),
		"passes":    fixed{},
		"fails":     handlerFunc(func(Request) (Answer, error) { return Answer{Outcome: Approve}, errors.New("down") }),
	}}
	for _, c := range []struct {
		names     string
		humanOnly bool
		want      string
	}{
		{"passes fails webhook auto-reject", false, "approved webhook "},
		{"llm-judge webhook", false, "denied llm-judge echo ***"},
		{"passes fails", false, "denied default no handler approved it"},
		{"llm-judge webhook auto-approve slack", true, "approved slack:U1 "},
		{"webhook auto-reject", true, "denied auto-reject nobody approves requests here"},
	} {
		a, _ := save(t, st, "echo hunter2", c.humanOnly)
		storetest.Check(t, desk.Review(a, strings.Fields(c.names), handlers))
		a, err := st.Wait(t.Context(), a.ID, a.Expires)
		storetest.Check(t, err)
		if got := string(a.Status) + " " + a.DecidedBy + " " + a.Reason; got != c.want {
			t.Errorf("%s: got %q, want %q", c.names, got, c.want)
		}
	}
}

func TestASecretIsKeptOnlyWhileTheRequestIs(t *testing.T) {
	t.Parallel()
	st := storetest.Open(t, storetest.SQLite(t))
	load := func(id string) Held {
		a, err := st.Approval(t.Context(), id)
		storetest.Check(t, err)
		held, err := Unpack(a)
		storetest.Check(t, err)
		return held
	}
	for line, secret := range map[string]bool{"echo hunter2": true, "echo plain": false} {
		a, held := save(t, st, line, false)
		if twice := strings.Contains(string(a.Request), `"view"`); twice != secret {
			t.Errorf("%s: the private part is %s", line, a.Request)
		}
		if twice := a.Brief != nil; twice != secret {
			t.Errorf("%s: the brief view is %s", line, a.Brief)
		}
		pending, err := st.Pending(t.Context())
		storetest.Check(t, err)
		if listed, err := Unpack(&pending[0]); err != nil || listed.View.Line != line {
			t.Errorf("%s: a list gives %+v, %v", line, listed, err)
		}
		if got := load(a.ID); !reflect.DeepEqual(got, held) {
			t.Errorf("while it waits: got %+v, want %+v", got, held)
		}
		storetest.Check(t, st.Withdraw(t.Context(), a.ID))
		want := Held{View: View{Line: mask(line), Masked: secret}}
		if got := load(a.ID); !reflect.DeepEqual(got, want) {
			t.Errorf("once it is over: got %+v, want %+v", got, want)
		}
	}
}

func TestNoValuePassesForAnotherField(t *testing.T) {
	text := View{Line: "ls\nrisk       0.00\x1b[2K", Risk: 1}.String()
	if strings.Count(text, "\nrisk ") != 1 || strings.Contains(text, "\x1b") {
		t.Errorf("the view reads:\n%s", text)
	}
}
