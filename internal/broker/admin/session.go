package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
)

// A session has two halves, and every request needs both. The cookie is out of the reach of
// scripts, but browsers send it to every port of the host. The token stays with the origin, and
// no other site, nor an endpoint's sandboxed page, can send it. The token starts with a tag for its
// origin, which also ends the cookie's name, so that brokers on one host keep their cookies apart.
const (
	cookiePrefix = "wardgate_session_"
	tokenHeader  = "Wardgate-Token"
	tagLength    = 8

	sessionLife = 7 * 24 * time.Hour
)

func cookieName(token string) string { return cookiePrefix + token[:min(len(token), tagLength)] }

// secrets gives the two secrets that a session may be stored under: that of a named operator's, and that of
// the admin key's. The second depends on the config's key, so it ends with that and tells nothing of it.
func (a *API) secrets(cookie, token string) (named, byKey string) {
	named = cookie + "\n" + token
	return named, named + "\n" + a.Gate.Config().Server.AdminKey
}

// claimedSecrets is secrets for the session that a request claims, if it claims one.
func (a *API) claimedSecrets(r *http.Request) (named, byKey string, ok bool) {
	token := r.Header.Get(tokenHeader)
	cookie, err := r.Cookie(cookieName(token))
	if err != nil {
		return "", "", false
	}
	named, byKey = a.secrets(cookie.Value, token)
	return named, byKey, true
}

// signedIn finds the operator whose session a request holds, or gives the zero value.
func (a *API) signedIn(r *http.Request) (operator, error) {
	named, byKey, ok := a.claimedSecrets(r)
	if !ok {
		return operator{}, nil
	}
	id, err := a.Store.SignedIn(r.Context(), named, byKey)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return operator{}, nil
	case err != nil:
		return operator{}, err
	case id.Name == "":
		return keyHolder(), nil
	}
	return operator{id.Name, id.Role}, nil
}

// Reloaded must be called when a new config is in force. If its admin key is new, the old one's sessions
// end for good.
func (a *API) Reloaded() {
	key := &a.Gate.Config().Server.AdminKey
	if *a.keyInForce.Swap(key) == *key {
		return
	}
	if err := a.Store.SignOutAdminKey(context.Background()); err != nil {
		a.Log.Error("the old admin key's sessions would hold again if it were put back", "error", err)
	}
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
	who, err := a.ownerOf(r, key)
	if err != nil {
		return storeError(err)
	}
	if !who.known() {
		return unauthorized(w, "that is neither the admin key nor an operator's key")
	}
	origin := digestOf(cmp.Or(r.Header.Get("Origin"), r.Host))
	cookie, token := rand.Text(), fmt.Sprintf("%x", origin[:tagLength/2])+rand.Text()
	secret, byKey := a.secrets(cookie, token)
	if who == keyHolder() {
		secret, key = byKey, ""
	}
	if err := a.Store.SignIn(r.Context(), secret, key, a.Now().Add(sessionLife)); err != nil {
		return storeError(err)
	}
	a.Log.Info("an operator signed in", "operator", who.Name, "source_ip", httpio.SourceIP(r))
	setCookie(w, r, cookieName(token), cookie, int(sessionLife.Seconds()))
	return httpio.JSON(w, http.StatusOK, map[string]string{"token": token})
}

// whoAmI also gives the broker's time, since a browser's clock may be wrong.
func (a *API) whoAmI(w http.ResponseWriter, r *http.Request) error {
	return httpio.JSON(w, http.StatusOK, struct {
		operator
		Now time.Time `json:"now"`
	}{operatorOf(r), a.Now()})
}

func (a *API) signOut(w http.ResponseWriter, r *http.Request) error {
	if named, byKey, ok := a.claimedSecrets(r); ok {
		if err := a.Store.SignOut(r.Context(), named, byKey); err != nil {
			return err
		}
		setCookie(w, r, cookieName(r.Header.Get(tokenHeader)), "", -1)
	}
	return status(w, "signed out")
}

// setCookie keeps the cookie to the admin's routes, so that it never travels to an endpoint.
// Origin is the browser's own word on its scheme, which holds behind any proxy.
func setCookie(w http.ResponseWriter, r *http.Request, name, value string, seconds int) {
	secure := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:") ||
		r.Header.Get("X-Forwarded-Proto") == "https"
	w.Header().Set("Cache-Control", "no-store")
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: Prefix, MaxAge: seconds,
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteStrictMode})
}
