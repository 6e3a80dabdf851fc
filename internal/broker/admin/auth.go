package admin

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
)

// LocalFile, in the state directory, holds a [Local].
const LocalFile = "admin.json"

// Local is how a command on the broker's host reaches the running broker. Whoever can read the
// state directory holds the signing key too, so this gives nobody more than they had.
type Local struct {
	URL string `json:"url"`
	Key string `json:"key"` // good until the broker stops
}

// PublishLocal writes the LocalFile.
func (a *API) PublishLocal(url string) error {
	data, err := json.Marshal(Local{url, a.localKey})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(a.Gate.Config().Server.StateDir, LocalFile), data, 0o600)
}

// RandomKey is the admin key for as long as the config has none.
func (a *API) RandomKey() string { return a.randomKey }

// digest stands in for a secret in comparisons, so that timing tells nothing of it.
type digest [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

func (a *API) adminKey() digest {
	return digestOf(cmp.Or(a.Gate.Config().Server.AdminKey, a.randomKey))
}

// Reloaded must be called when a new config is in force. If its admin key is new, all sessions end.
func (a *API) Reloaded() { a.sessions.rekey(a.adminKey()) }

// guessKey reports whether key is the admin key. People choose that one, so guesses are throttled.
func (a *API) guessKey(r *http.Request, key string) (right bool, err error) {
	if key == "" {
		return false, nil
	}
	err = a.keyGuesses.try(sourceOf(r), a.Now(), func() bool {
		right = digestOf(key) == a.adminKey()
		return right
	})
	return right, err
}

// unguessable reports whether r holds a session or the local key. Those are random and so not
// throttled, which is why a guesser cannot lock them out.
func (a *API) unguessable(r *http.Request) bool {
	return a.sessions.holds(sessionOf(r), a.Now()) || digestOf(httpio.Bearer(r)) == digestOf(a.localKey)
}

func (a *API) isAdmin(r *http.Request) (bool, error) {
	if a.unguessable(r) {
		return true, nil
	}
	return a.guessKey(r, httpio.Bearer(r))
}

// stillAdmin is for a long request that was admitted earlier.
func (a *API) stillAdmin(r *http.Request) bool {
	return a.unguessable(r) || digestOf(httpio.Bearer(r)) == a.adminKey()
}

func (a *API) checkOrigin(r *http.Request) error {
	if err := a.origins.Check(r); err != nil {
		return api.Refused.Errorf("refused: %v; a proxy must pass the Host header on", err)
	}
	return nil
}

func unauthorized(w http.ResponseWriter, advice string) error {
	w.Header().Set("WWW-Authenticate", "Bearer")
	return &api.Error{Cause: api.Refused, Status: http.StatusUnauthorized, Message: "unauthorized: " + advice}
}

// Guard admits only the admin.
func (a *API) Guard(h httpio.Handler) http.Handler {
	return httpio.Adapt(a.Log, func(w http.ResponseWriter, r *http.Request) error {
		if err := a.checkOrigin(r); err != nil {
			return err
		}
		if admin, err := a.isAdmin(r); err != nil {
			return err
		} else if !admin {
			return unauthorized(w, "sign in, or send the admin key as the bearer token")
		}
		w.Header().Set("Cache-Control", "no-store")
		return storeError(h(w, r))
	})
}
