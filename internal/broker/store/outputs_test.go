package store_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

func TestOutputsAreKeptForATimeAndUpToAShare(t *testing.T) {
	storetest.Each(t, func(t *testing.T, options store.Options) {
		ctx, clock := t.Context(), new(storetest.Clock)
		options.Now = clock.Now
		s := storetest.Open(t, options)
		storetest.Check(t, s.SaveOutput(ctx, "quiet", "one", []byte("a\x00b")))
		_, err := storetest.SQL(t, options).Exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO outputs SELECT 'noisy' || i, 'other', expires + i + 1, data FROM n, outputs`, store.MaxAgentOutputs))
		storetest.Check(t, err)
		storetest.Check(t, s.Expire(ctx))
		for action, kept := range map[string]bool{"quiet": true, "noisy0": false, "noisy1": true} {
			if data, err := s.Output(ctx, action); kept != (string(data) == "a\x00b") {
				t.Errorf("%s: %q, %v", action, data, err)
			}
		}
		clock.Advance(store.KeepOutput + time.Second)
		if _, err := s.Output(ctx, "quiet"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("after its time: %v", err)
		}
		storetest.Check(t, s.Expire(ctx))
		var left int
		if err := storetest.SQL(t, options).QueryRow("SELECT COUNT(*) FROM outputs").Scan(&left); err != nil || left > 0 {
			t.Errorf("%d are left: %v", left, err)
		}
	})
}
