package broker

import (
	"log/slog"
	"net/http"
	"sync/atomic"

	"golang.org/x/time/rate"

	"wardgate/internal/broker/httpio"
)

// Anybody who can reach the port can send a wrong key, so the lines for that are limited.
const (
	wrongKeyBurst     = 100
	wrongKeyPerSecond = 1
)

// wrongKeys logs the requests that came without a valid agent's key.
type wrongKeys struct {
	limiter  *rate.Limiter
	unlogged atomic.Int64 // since the last line
}

func newWrongKeys() *wrongKeys {
	return &wrongKeys{limiter: rate.NewLimiter(wrongKeyPerSecond, wrongKeyBurst)}
}

// note logs neither the key, which may be a mistyped real one, nor the path, which may hold another secret.
func (k *wrongKeys) note(log *slog.Logger, r *http.Request) {
	if !k.limiter.Allow() {
		k.unlogged.Add(1)
		return
	}
	cause := "wrong key"
	if httpio.AgentKey(r) == "" {
		cause = "no key"
	}
	attributes := []any{"cause", cause, "source_ip", httpio.SourceIP(r), "route", r.Pattern}
	if n := k.unlogged.Swap(0); n > 0 {
		attributes = append(attributes, "unlogged", n)
	}
	log.Warn("refused an unauthorized agent", attributes...)
}
