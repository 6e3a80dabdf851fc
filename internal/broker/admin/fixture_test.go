package admin

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/broker/telemetry"
)

const (
	adminKey = "the-admin-key-of-these-tests"
	testYAML = `
server: {admin_key_env: ADMIN_KEY}
agents: [{id: coder, key_env: CODER_KEY}, {id: later, paired: true}]
conclaves:
  code: {key_env: CODE_KEY, rules: [{match: {command: ls}, action: allow}]}
`
)

// fixture is an API over a real gate, store and log, with a clock that the test moves.
type fixture struct {
	*API
	t     testing.TB
	clock *storetest.Clock
	mux   *http.ServeMux
}

func newFixture(t testing.TB) *fixture { return fixtureOn(t, storetest.SQLite(t)) }

func fixtureOn(t testing.TB, options store.Options) *fixture {
	f := &fixture{t: t, clock: new(storetest.Clock)}
	options.Now = f.clock.Now
	st, log := storetest.Open(t, options), slog.New(slog.DiscardHandler)
	records, err := audit.Open(st, audit.Options{Dir: t.TempDir(), Now: f.clock.Now})
	storetest.Check(t, err)
	observer, err := telemetry.New(t.Context(), "", log)
	storetest.Check(t, err)
	g := gate.New(f.setup(testYAML, adminKey), gate.Options{Store: st, Audit: records, Observer: observer, Now: f.clock.Now, Log: log})
	t.Cleanup(func() {
		g.Close(context.Background())
		storetest.Check(t, records.Close())
	})
	act := func(w http.ResponseWriter, r *http.Request, caller gate.Caller, req api.Request) error {
		return httpio.JSON(w, http.StatusOK, g.Do(r.Context(), &gate.Action{Request: req, Caller: caller}, new(gate.Buffer)))
	}
	f.API = New(Options{Gate: g, Store: st, Audit: records, Presence: new(Presence), Act: act, Now: f.clock.Now, Log: log})
	f.mux = newMux(f.API)
	return f
}

func newMux(a *API) *http.ServeMux {
	mux := http.NewServeMux()
	a.Register(mux)
	return mux
}

// setup compiles a config in which every variable but ADMIN_KEY holds "value-of-the-" and its name.
func (f *fixture) setup(yaml, key string) *gate.Setup {
	report, err := config.InspectText(filepath.Join(f.t.TempDir(), "config.yaml"), []byte(yaml), func(name string) (string, bool) {
		if name == "ADMIN_KEY" {
			return key, true
		}
		return "value-of-the-" + name, name != ""
	})
	storetest.Check(f.t, err)
	return &gate.Setup{Config: report.Config}
}

func (f *fixture) reload(yaml, key string) {
	f.Gate.Reload(f.setup(yaml, key))
	f.Reloaded()
}

// option shapes a request.
type option func(*http.Request)

func header(name, value string) option { return func(r *http.Request) { r.Header.Set(name, value) } }
func bearer(key string) option         { return header("Authorization", "Bearer "+key) }
func from(address string) option       { return func(r *http.Request) { r.RemoteAddr = address } }

type response struct {
	*httptest.ResponseRecorder
	t testing.TB
}

// expect makes a request, given as "METHOD target body", and checks its status.
func (f *fixture) expect(status int, request string, options ...option) response {
	f.t.Helper()
	parts := append(strings.SplitN(request, " ", 3), "")
	r, w := httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2])), httptest.NewRecorder()
	for _, apply := range options {
		apply(r)
	}
	if f.mux.ServeHTTP(w, r); w.Code != status {
		f.t.Fatalf("%.200s: want status %d, got %d: %s", request, status, w.Code, w.Body)
	}
	return response{w, f.t}
}

func (f *fixture) asAdmin(status int, request string) response {
	f.t.Helper()
	return f.expect(status, request, bearer(adminKey))
}

func (r response) holds(texts ...string) response {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Body.String(), text) {
			r.t.Errorf("want %s in %.2000s", text, r.Body)
		}
	}
	return r
}

func decode[T any](r response) (v T) {
	r.t.Helper()
	storetest.Check(r.t, json.Unmarshal(r.Body.Bytes(), &v))
	return v
}

// session is the two halves that signing in gives.
type session struct {
	cookie *http.Cookie
	token  string
}

func (f *fixture) signIn(key string) session {
	f.t.Helper()
	return sessionFrom(f.expect(200, `POST /ui/api/session {"key": "`+key+`"}`))
}

func sessionFrom(r response) session {
	cookie, err := http.ParseSetCookie(r.Header().Get("Set-Cookie"))
	storetest.Check(r.t, err)
	return session{cookie, decode[struct{ Token string }](r).Token}
}

func (s session) use(r *http.Request) {
	r.AddCookie(s.cookie)
	r.Header.Set(tokenHeader, s.token)
}

func (f *fixture) append(records ...audit.Record) {
	f.t.Helper()
	for _, record := range records {
		_, err := f.Audit.Append(f.t.Context(), &record)
		storetest.Check(f.t, err)
	}
}
