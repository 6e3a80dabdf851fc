package admin

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"

	"wardgate/internal/web"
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

// isAdminKey compares digests, so that timing tells nothing of a key.
func (a *API) isAdminKey(key string) bool {
	sum := func(s string) [sha256.Size]byte { return sha256.Sum256([]byte(s)) }
	return sum(key) == sum(cmp.Or(a.Gate.Config().Server.AdminKey, a.randomKey)) || sum(key) == sum(a.localKey)
}

// Guard admits only the admin.
func (a *API) Guard(h web.Handler) http.Handler {
	return web.Adapt(a.Log, func(w http.ResponseWriter, r *http.Request) error {
		if !a.isAdminKey(web.Bearer(r)) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "unauthorized: send the admin key as the bearer token", http.StatusUnauthorized)
			return nil
		}
		w.Header().Set("Cache-Control", "no-store")
		return storeError(h(w, r))
	})
}
