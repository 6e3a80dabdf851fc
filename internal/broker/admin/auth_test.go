package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"wardgate/internal/broker/store"
)

const probe = "GET /ui/api/grants"

func TestEveryRouteNeedsTheAdmin(t *testing.T) {
	f := newFixture(t)
	for _, route := range append(f.routes(), f.approverRoutes()...) {
		method, path, _ := strings.Cut(route.pattern, " ")
		request := method + " " + Prefix + strings.NewReplacer("{", "", "}", "").Replace(path)
		f.expect(401, request)
		f.expect(401, request, bearer("value-of-the-CODER_KEY"))
		f.clock.Advance(guessEvery)
	}
}

func TestASessionNeedsBothOfItsHalves(t *testing.T) {
	f := newFixture(t)
	f.expect(401, `POST /ui/api/session {"key": "wrong"}`)
	f.expect(401, `POST /ui/api/session {}`)
	mine, other := f.signIn(adminKey), f.signIn(" "+adminKey+`\n`)
	f.expect(200, probe, mine.use)
	f.expect(401, probe, session{mine.cookie, ""}.use)
	f.expect(401, probe, session{mine.cookie, other.token}.use)
	f.expect(401, probe, header(tokenHeader, mine.token))

	f.expect(200, "DELETE /ui/api/session", mine.use)
	f.expect(401, probe, mine.use)
	f.expect(200, probe, other.use)
	f.clock.Advance(sessionLife)
	f.expect(401, probe, other.use)
}

func TestTheCookie(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		origin string
		sent   option
		secure bool
	}{
		{"http://example.com", header("Origin", "http://example.com"), false},
		{"https://example.com", header("Accept", "*/*"), true},
		{"http://example.com", header("Origin", "https://example.com"), true},
		{"http://example.com", header("X-Forwarded-Proto", "https"), true},
	} {
		cookie := sessionFrom(f.expect(200, "POST "+c.origin+`/ui/api/session {"key": "`+adminKey+`"}`, c.sent)).cookie
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Path != Prefix || cookie.Secure != c.secure {
			t.Errorf("at %s, want Secure=%v: %s", c.origin, c.secure, cookie)
		}
	}
}

func TestSessionsEndWithTheAdminKey(t *testing.T) {
	f := newFixture(t)
	old := f.signIn(adminKey)
	f.reload(testYAML, adminKey)
	f.expect(200, probe, old.use)

	f.reload(testYAML, "another-admin-key-altogether")
	f.expect(401, probe, old.use)
	f.asAdmin(401, probe)
	f.expect(200, probe, f.signIn("another-admin-key-altogether").use)
	f.reload(testYAML, adminKey)
	f.expect(401, probe, old.use)
}

func TestTheOldestSessionMakesRoom(t *testing.T) {
	f := newFixture(t)
	var all []session
	for range store.MaxSignIns + 1 {
		all = append(all, f.signIn(adminKey))
		f.clock.Advance(time.Second)
	}
	f.expect(401, probe, all[0].use)
	f.expect(200, probe, all[1].use)
	f.expect(200, probe, all[store.MaxSignIns].use)
}

func TestOtherOriginsChangeNothing(t *testing.T) {
	f := newFixture(t)
	s := f.signIn(adminKey)
	for _, foreign := range []option{
		header("Sec-Fetch-Site", "cross-site"),
		header("Sec-Fetch-Site", "same-site"),
		header("Origin", "http://example.com:3000"),
		header("Origin", "null"), // an endpoint's sandboxed page
	} {
		f.expect(403, "POST /ui/api/agents/coder/lock", s.use, foreign)
		f.expect(403, `POST /ui/api/session {"key": "`+adminKey+`"}`, foreign)
	}
	if locks, err := f.Store.Locks(t.Context()); err != nil || len(locks) > 0 {
		t.Fatalf("locks: %v, %v", locks, err)
	}
	f.expect(200, "POST /ui/api/agents/coder/lock", s.use, header("Sec-Fetch-Site", "same-origin"))
}

func TestGuessesAreThrottled(t *testing.T) {
	for name, guess := range map[string]func(*fixture){
		"sign-in": func(f *fixture) { f.expect(401, `POST /ui/api/session {"key": "wrong"}`) },
		"bearer":  func(f *fixture) { f.expect(401, probe, bearer("wrong")) },
		"health":  func(f *fixture) { f.expect(200, "GET /health", bearer("wrong")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			s := f.signIn(adminKey)
			for range freeGuesses {
				f.asAdmin(200, probe)
				guess(f)
			}
			if f.asAdmin(429, probe).Header().Get("Retry-After") == "" {
				t.Error("no Retry-After")
			}
			f.expect(429, `POST /ui/api/session {"key": "`+adminKey+`"}`)
			if body := f.asAdmin(200, "GET /health").Body.String(); strings.Contains(body, "conclaves") {
				t.Errorf("/health tells a guesser that the key is right: %s", body)
			}

			f.expect(200, probe, s.use)
			f.expect(200, probe, bearer(f.localKey))
			f.expect(200, probe, bearer(adminKey), from("198.51.100.7:1"))
			f.clock.Advance(guessEvery)
			f.asAdmin(200, probe)
		})
	}
}

func TestOneIPv6NetworkIsOneGuesser(t *testing.T) {
	f := newFixture(t)
	for i := range freeGuesses {
		f.expect(401, probe, bearer("wrong"), from(fmt.Sprintf("[2001:db8::%x]:1", i)))
	}
	f.expect(429, probe, bearer("wrong"), from("[2001:db8::ffff]:1"))
	f.expect(401, probe, bearer("wrong"), from("[2001:db8:0:1::1]:1"))
}

func TestManyGuessersAtOnceGainNothing(t *testing.T) {
	throttle, now, guesses := newThrottle(), time.Now(), 0
	var guessers sync.WaitGroup
	for i := range 2 * maxSources {
		source := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 32)
		guessers.Go(func() { _ = throttle.try(source, now, func() bool { guesses++; return false }) })
	}
	guessers.Wait()
	if guesses != maxSources+freeGuesses {
		t.Errorf("%d guesses were let through", guesses)
	}
	if err := throttle.try(netip.Prefix{}, now.Add(time.Hour), func() bool { return true }); err != nil || len(throttle.sources) > 0 {
		t.Errorf("an hour later: %v, and %d sources are remembered", err, len(throttle.sources))
	}
}
