package brokercli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"wardgate/internal/broker/admin"
)

func TestAKeyThatComesTooSoonApprovesNothing(t *testing.T) {
	var calls atomic.Int64
	broker := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer broker.Close()
	for _, key := range "ag" {
		for age, want := range map[time.Duration]int64{0: 0, 2 * time.Hour: 1} {
			m := &monitor{client: &adminClient{url: broker.URL, http: broker.Client()}, out: io.Discard,
				pause: time.Hour, current: &admin.Approval{ID: "a"}, shown: time.Now().Add(-age)}
			m.press(t.Context(), key)
			if got := calls.Swap(0); got != want {
				t.Errorf("%c after %v made %d calls", key, age, got)
			}
		}
	}
}
