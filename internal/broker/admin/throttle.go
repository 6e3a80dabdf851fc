package admin

import (
	"maps"
	"math"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
)

const (
	// A source may guess wrong freeGuesses times, and after that once every guessEvery.
	freeGuesses = 10
	guessEvery  = 6 * time.Second
	// maxSources is how many guessers are told apart. Any more share one allowance.
	maxSources = 10_000
)

// throttle slows down whoever guesses at a secret. Right guesses cost nothing.
type throttle struct {
	mu      sync.Mutex // held during a guess, so that parallel ones gain nothing
	sources map[netip.Prefix]*rate.Limiter
	swept   time.Time
}

// try makes the guess, unless the source has made too many wrong ones: then it must not learn
// even that this one is right.
func (t *throttle) try(source netip.Prefix, now time.Time, guess func() (right bool)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.swept) > guessEvery {
		maps.DeleteFunc(t.sources, func(_ netip.Prefix, l *rate.Limiter) bool { return l.TokensAt(now) >= freeGuesses })
		t.swept = now
	}
	if t.sources[source] == nil && len(t.sources) >= maxSources {
		source = netip.Prefix{}
	}
	left := t.sources[source]
	if left == nil {
		left = rate.NewLimiter(rate.Every(guessEvery), freeGuesses)
	}
	if lacking := 1 - left.TokensAt(now); lacking > 0 {
		wait := int(math.Ceil(lacking * guessEvery.Seconds()))
		refusal := api.RateLimited.Errorf("too many wrong guesses from this address; try again in %d s", wait)
		refusal.RetryAfter = wait
		return refusal
	}
	if !guess() {
		left.AllowN(now, 1)
		t.sources[source] = left
	}
	return nil
}

func newThrottle() *throttle { return &throttle{sources: map[netip.Prefix]*rate.Limiter{}} }

// sourceOf gives the peer's address or, for IPv6, its /64, all of which one host may hold.
func sourceOf(r *http.Request) netip.Prefix {
	addr, _ := netip.ParseAddr(httpio.SourceIP(r)) // peers without one share the zero Prefix
	addr = addr.Unmap()
	source, _ := addr.Prefix(min(addr.BitLen(), 64))
	return source
}
