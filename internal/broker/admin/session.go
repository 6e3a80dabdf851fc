package admin

import (
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
)

// A session has two halves, and every request needs both. The cookie is out of the reach of
// scripts, but browsers send it to every port of the host. The token stays with the origin, and
// no other site, nor an endpoint's sandboxed page, can send it.
const (
	sessionCookie = "wardgate_session"
	tokenHeader   = "Wardgate-Token"

	sessionLife = 7 * 24 * time.Hour
	maxSessions = 1000
)

// sessions holds who is signed in to this broker.
type sessions struct {
	mu      sync.Mutex
	key     digest               // the admin key that they all signed in with
	expires map[digest]time.Time // by the digest of both halves
}

func sessionID(cookie, token string) digest { return digestOf(cookie + "\n" + token) }

// rekey ends every session if the admin key has changed.
func (s *sessions) rekey(key digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.key != key {
		s.key, s.expires = key, map[digest]time.Time{}
	}
}

// begin adds a session, unless the admin key is no longer key. When there are too many, the oldest ends.
func (s *sessions) begin(id, key digest, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.key != key {
		return
	}
	cutoff := now
	if len(s.expires) >= maxSessions {
		cutoff = now.Add(sessionLife)
		for _, expires := range s.expires {
			if expires.Before(cutoff) {
				cutoff = expires
			}
		}
	}
	maps.DeleteFunc(s.expires, func(_ digest, expires time.Time) bool { return !expires.After(cutoff) })
	s.expires[id] = now.Add(sessionLife)
}

func (s *sessions) holds(id digest, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return now.Before(s.expires[id])
}

func (s *sessions) end(id digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.expires, id)
}

// sessionOf gives the id of the session that a request claims.
func sessionOf(r *http.Request) digest {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return digest{}
	}
	return sessionID(cookie.Value, r.Header.Get(tokenHeader))
}

// maxAnonymousBody bounds a request that anyone may send.
const maxAnonymousBody = 4 << 10

// readAnonymous reads the JSON body of a request that has no credential yet.
func (a *API) readAnonymous(r *http.Request, v any) error {
	if err := a.checkOrigin(r); err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(r.Body, maxAnonymousBody+1))
	if err != nil || len(data) > maxAnonymousBody {
		return api.TooLarge.Errorf("the request broke off, or is larger than %d KiB", maxAnonymousBody>>10)
	}
	return api.Unmarshal(data, v)
}

func (a *API) signIn(w http.ResponseWriter, r *http.Request) error {
	var body struct{ Key string }
	if err := a.readAnonymous(r, &body); err != nil {
		return err
	}
	key := strings.TrimSpace(body.Key)
	if right, err := a.guessKey(r, key); err != nil {
		return err
	} else if !right {
		return unauthorized(w, "that is not the admin key")
	}
	cookie, token := rand.Text(), rand.Text()
	a.sessions.begin(sessionID(cookie, token), digestOf(key), a.Now())
	a.Log.Info("the admin signed in", "source_ip", httpio.SourceIP(r))
	setCookie(w, r, cookie, int(sessionLife.Seconds()))
	return httpio.JSON(w, http.StatusOK, map[string]string{"token": token})
}

func (a *API) signOut(w http.ResponseWriter, r *http.Request) error {
	a.sessions.end(sessionOf(r))
	setCookie(w, r, "", -1)
	return status(w, "signed out")
}

// setCookie keeps the cookie to the admin's routes, so that it never travels to an endpoint.
// Origin is the browser's own word on its scheme, which holds behind any proxy.
func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	secure := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:") ||
		r.Header.Get("X-Forwarded-Proto") == "https"
	w.Header().Set("Cache-Control", "no-store")
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Value: value, Path: Prefix, MaxAge: seconds,
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteStrictMode})
}
