package admin

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
)

func (f *fixture) code(kind, name string) Code {
	f.t.Helper()
	return decode[Code](f.asAdmin(200, fmt.Sprintf(`POST /ui/api/pairing {"kind": %q, "name": %q}`, kind, name)))
}

func redeeming(code string) string { return fmt.Sprintf(`POST /pairing/redeem {"code": %q}`, code) }

func TestACodeWorksOnce(t *testing.T) {
	f := newFixture(t)
	for _, want := range []api.Paired{{Kind: "conclave", Name: "box"}, {Kind: "agent", Name: "new one"}, {Kind: "agent", Name: "later"}} {
		code := f.code(want.Kind, want.Name).Code
		got := decode[api.Paired](f.expect(200, redeeming(strings.ToLower(code))))
		if got.Kind != want.Kind || got.Name != want.Name || got.Key == "" {
			t.Errorf("want %+v, got %+v", want, got)
		}
		f.expect(403, redeeming(code))
		f.asAdmin(200, "GET /ui/api/pairing").holds(want.Name)
		log := f.asAdmin(200, "GET /ui/api/audit").holds("code for "+want.Kind+" "+want.Name, "pair "+want.Kind+" "+want.Name).Body.String()
		if strings.Contains(log, code) || strings.Contains(log, got.Key) {
			t.Errorf("the log holds a secret: %s", log)
		}
	}
}

func TestCodesThatDoNotPair(t *testing.T) {
	f := newFixture(t)
	replaced, expired := f.code("agent", "a"), f.code("agent", "a")
	f.expect(403, redeeming(replaced.Code))
	f.expect(413, redeeming(strings.Repeat("A", maxAnonymousBody)))
	f.clock.Advance(defaultCodeLife)
	f.expect(403, redeeming(expired.Code))

	revoked := f.code("agent", "b")
	f.asAdmin(200, "DELETE /ui/api/pairing/agent/b")
	f.expect(403, redeeming(revoked.Code))

	claimed := f.code("conclave", "box")
	f.reload(testYAML+"  box: {key_env: BOX_KEY}\n", adminKey)
	f.expect(400, redeeming(claimed.Code)).holds("the config gives")
	f.asAdmin(200, "GET /ui/api/pairing").holds(`"paired":[]`)
}

func TestTheWrongProgramDoesNotSpendACode(t *testing.T) {
	f := newFixture(t)
	code := f.code("agent", "a").Code
	f.expect(403, fmt.Sprintf(`POST /pairing/redeem {"kind": "conclave", "code": %q}`, code))
	f.expect(200, fmt.Sprintf(`POST /pairing/redeem {"kind": "agent", "code": %q}`, code))
}

func TestBadRequestsForACode(t *testing.T) {
	f := newFixture(t)
	for body, want := range map[string]string{
		`{"kind": "agent", "name": "coder"}`:                  "the config gives",
		`{"kind": "conclave", "name": "code"}`:                "the config gives",
		`{"kind": "conclave", "name": "a/b"}`:                 "must be 1 to",
		`{"kind": "agent", "name": "*"}`:                      "must have at most",
		`{"kind": "agent"}`:                                   "needs an id",
		`{"kind": "robot", "name": "a"}`:                      "conclave or agent",
		`{"kind": "agent", "name": "a", "expires_in": "25h"}`: "24 hours",
		`{"kind": "agent", "name": "a", "expires_in": "-1s"}`: "24 hours",
		`{"kind": "agent", "name": "a", "server": "host:80"}`: "http or https",
	} {
		f.asAdmin(400, "POST /ui/api/pairing "+body).holds(want)
	}
	f.asAdmin(404, "DELETE /ui/api/pairing/agent/coder")
}

func TestPairingAgainAndRevokingEndAKey(t *testing.T) {
	f := newFixture(t)
	holds := func(key string) bool {
		_, err := f.Gate.Authenticate(t.Context(), key)
		return !errors.Is(err, gate.ErrUnauthorized)
	}
	first := decode[api.Paired](f.expect(200, redeeming(f.code("agent", "a").Code))).Key
	again := f.code("agent", "a")
	if !again.Replaces || !holds(first) {
		t.Fatalf("a new code must warn, and leave the key alone: %+v", again)
	}
	second := decode[api.Paired](f.expect(200, redeeming(again.Code))).Key
	if holds(first) || !holds(second) {
		t.Error("the new key did not take the place of the old")
	}
	if f.asAdmin(200, "DELETE /ui/api/pairing/agent/a"); holds(second) {
		t.Error("a revoked key holds")
	}
	f.asAdmin(200, "GET /ui/api/audit?q=revoke").holds("revoke the paired agent a")
}

func TestCodeGuessesAreThrottled(t *testing.T) {
	f := newFixture(t)
	code := f.code("agent", "a").Code
	for range freeGuesses {
		f.expect(403, redeeming("AAAA-AAAA-AAAA-AAAA"))
	}
	f.expect(429, redeeming(code))
	f.asAdmin(200, probe)
	f.clock.Advance(guessEvery)
	f.expect(200, redeeming(code))
}
