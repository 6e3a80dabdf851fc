package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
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

// identify finds the operator who makes a request, or gives the zero value. Sessions, the local key and
// operators' keys are random and so not throttled, which is why a guesser cannot lock them out.
func (a *API) identify(r *http.Request) (operator, error) {
	key := httpio.Bearer(r)
	if digestOf(key) == digestOf(a.localKey) {
		return keyHolder(), nil
	}
	if who, err := a.signedIn(r); err != nil || who.known() {
		return who, err
	}
	return a.ownerOf(r, key)
}

// ownerOf finds the operator who has this key, or gives the zero value.
func (a *API) ownerOf(r *http.Request, key string) (operator, error) {
	if strings.HasPrefix(key, store.OperatorKeyPrefix) {
		state, err := a.Store.State(r.Context())
		if err != nil {
			return operator{}, err
		}
		if id, ok := state.Identify(store.KindOperator, key); ok {
			return operator{id.Name, id.Role}, nil
		}
	}
	if right, err := a.guessKey(r, key); err != nil || !right {
		return operator{}, err
	}
	return keyHolder(), nil
}

// stillAdmitted is for a long request that was admitted earlier.
func (a *API) stillAdmitted(r *http.Request) bool {
	if digestOf(httpio.Bearer(r)) == a.adminKey() {
		return true // not a guess, so a guesser at the same address does not end the request
	}
	who, _ := a.identify(r) // whoever cannot be identified is no longer admitted
	return who == operatorOf(r)
}

// whileAdmitted returns once the request's session or key no longer holds, or ctx ends.
func (a *API) whileAdmitted(ctx context.Context, r *http.Request) {
	keys, stop := a.Store.Watch(store.TopicState)
	defer stop()
	tick := time.NewTicker(api.PingInterval) // the store gives no notice of a new admin key
	defer tick.Stop()
	for a.stillAdmitted(r) {
		select {
		case <-keys:
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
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

// Guard admits only an admin.
func (a *API) Guard(h httpio.Handler) http.Handler { return a.guard(store.RoleAdmin, h) }

// guard admits the operators who may do what that role does, and names them to h: see operatorOf.
func (a *API) guard(role store.Role, h httpio.Handler) http.Handler {
	return httpio.Adapt(a.Log, func(w http.ResponseWriter, r *http.Request) error {
		if err := a.checkOrigin(r); err != nil {
			return err
		}
		who, err := a.identify(r)
		switch {
		case err != nil:
			return storeError(err)
		case !who.known():
			return unauthorized(w, "sign in, or send the admin key or an operator's key as the bearer token")
		case !who.may(role):
			return who.refusal("do this")
		}
		w.Header().Set("Cache-Control", "no-store")
		return storeError(h(w, withOperator(r, who)))
	})
}
