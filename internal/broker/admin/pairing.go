package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
)

const (
	defaultCodeLife = 10 * time.Minute
	maxCodeLife     = 24 * time.Hour
)

// CodeRequest asks for a pairing code.
type CodeRequest struct {
	Kind store.Kind   `json:"kind"`
	Name string       `json:"name"`
	Role store.Role   `json:"role,omitempty"` // an operator's; the default is approver
	Life api.Duration `json:"expires_in,omitempty"`
	// Server is the broker's address as the new host will reach it. The default is server.base_url.
	Server string `json:"server,omitempty"`
	// CAFile is where the new host will have the certificate of the broker's private CA.
	CAFile string `json:"ca_file,omitempty"`
}

func (a *API) paired(w http.ResponseWriter, r *http.Request) error {
	identities, err := a.Store.Identities(r.Context())
	if err != nil {
		return err
	}
	open, err := a.Store.Invitations(r.Context())
	if err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"paired": identities, "codes": open})
}

// pairable returns why a name cannot be paired.
func pairable(cfg *config.Config, kind store.Kind, name string) (err error) {
	var free bool
	switch kind {
	case store.KindAgent:
		free, err = !cfg.Agent(name).Keyed, config.CheckAgentID(name)
	case store.KindConclave:
		_, free = cfg.PairedConclave(name)
		err = config.CheckName(name)
	case store.KindOperator:
		free, err = true, checkOperatorName(name)
	default:
		return api.Usage.Errorf("kind must be operator, conclave or agent")
	}
	if err != nil {
		return api.Usage.Errorf("%v", err)
	}
	if !free {
		return api.Usage.Errorf("the config gives %s %q a key; choose another name, "+
			"or replace its key_env with paired: true", kind, name)
	}
	return nil
}

func (req CodeRequest) role() (store.Role, error) {
	switch {
	case req.Kind != store.KindOperator && req.Role != "":
		return "", api.Usage.Errorf("only an operator has a role")
	case req.Kind != store.KindOperator:
		return "", nil
	case req.Role == "", req.Role == store.RoleApprover, req.Role == store.RoleAdmin:
		return cmp.Or(req.Role, store.RoleApprover), nil
	}
	return "", api.Usage.Errorf("role must be approver or admin")
}

func (a *API) newCode(w http.ResponseWriter, r *http.Request) error {
	var req CodeRequest
	if err := httpio.ReadJSON(r, &req); err != nil {
		return err
	}
	cfg, life := a.Gate.Config(), cmp.Or(time.Duration(req.Life), defaultCodeLife)
	if err := pairable(cfg, req.Kind, req.Name); err != nil {
		return err
	}
	role, err := req.role()
	if err != nil {
		return err
	}
	if life < 0 || life > maxCodeLife {
		return api.Usage.Errorf("a code can last from a moment to %.0f hours", maxCodeLife.Hours())
	}
	server, err := url.Parse(strings.TrimRight(cmp.Or(req.Server, cfg.Server.BaseURL), "/"))
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return api.Usage.Errorf("server must be an http or https URL")
	}
	identities, err := a.Store.Identities(r.Context())
	if err != nil {
		return err
	}
	code := Code{Invitation: store.Invitation{Kind: req.Kind, Name: req.Name, Role: role, Expires: a.Now().Add(life)}}
	for _, old := range identities {
		code.Replaces = code.Replaces || old.Kind == req.Kind && old.Name == req.Name
	}
	record := pairingRecord("pairing.code", "make a pairing code for", req.Kind, req.Name)
	if role != "" {
		record.Line += ", as " + string(role)
	}
	if err := a.record(r, record); err != nil {
		return err
	}
	if code.Code, err = a.Store.NewPairingCode(r.Context(), code.Invitation); err != nil {
		return err
	}
	if server.Scheme == "https" {
		code.CAFile = cmp.Or(req.CAFile, defaultCAFile(cfg.Server.TLS))
	}
	code.instruct(server.String(), a.CLIConfig)
	return httpio.JSON(w, http.StatusOK, code)
}

func pairingRecord(tool, verb string, kind store.Kind, name string) audit.Record {
	record := audit.Record{Tool: tool, Line: fmt.Sprintf("%s %s %s", verb, kind, name)}
	switch kind {
	case store.KindAgent:
		record.Agent = name
	case store.KindConclave:
		record.Scope = api.ConclaveScope(name)
	}
	return record
}

// redeem needs no credential but the code.
func (a *API) redeem(w http.ResponseWriter, r *http.Request) error {
	var body api.Redeem
	if err := a.readAnonymous(r, &body); err != nil {
		return err
	}
	var id store.Identity
	var key string
	var err error
	if throttled := a.codeGuesses.try(sourceOf(r), a.Now(), func() bool {
		id, key, err = a.pair(r.Context(), store.Kind(body.Kind), body.Code)
		return !errors.Is(err, store.ErrBadCode)
	}); throttled != nil {
		return throttled
	}
	if errors.Is(err, store.ErrBadCode) {
		return api.Refused.Errorf("%v, or it is not for this program; ask the operator for a new one", err)
	} else if err != nil {
		return err
	}
	// Only now is the name known. The config may have claimed it since, and no key leaves without a record.
	if err = pairable(a.Gate.Config(), id.Kind, id.Name); err == nil {
		record := pairingRecord("pairing.redeem", "pair", id.Kind, id.Name)
		if id.Kind == store.KindOperator {
			record.Operator = id.Name
		}
		err = a.record(r, record)
	}
	if err != nil {
		return errors.Join(err, a.Store.Unpair(context.WithoutCancel(r.Context()), id.Kind, id.Name))
	}
	w.Header().Set("Cache-Control", "no-store")
	return httpio.JSON(w, http.StatusOK, api.Paired{Kind: string(id.Kind), Name: id.Name, Key: key})
}

// pair redeems a code of that kind, or with none, of any.
func (a *API) pair(ctx context.Context, kind store.Kind, code string) (store.Identity, string, error) {
	for _, each := range []store.Kind{store.KindConclave, store.KindAgent, store.KindOperator} {
		if kind != "" && kind != each {
			continue
		}
		if id, key, err := a.Store.Pair(ctx, each, code); !errors.Is(err, store.ErrBadCode) {
			return id, key, err
		}
	}
	return store.Identity{}, "", store.ErrBadCode
}

// cancelCode ends a code that is still open, and leaves any key of its name.
func (a *API) cancelCode(w http.ResponseWriter, r *http.Request) error {
	kind, name := store.Kind(r.PathValue("kind")), r.PathValue("name")
	if err := a.record(r, pairingRecord("pairing.cancel", "cancel the pairing code for", kind, name)); err != nil {
		return err
	}
	if err := a.Store.CancelCode(r.Context(), kind, name); errors.Is(err, store.ErrNotFound) {
		return api.NoSuch.Errorf("no %s %q has a code", kind, name)
	} else if err != nil {
		return err
	}
	return status(w, "cancelled")
}

// unpair revokes a key, and any code that is still open for its name. The gate then ends its links and actions.
func (a *API) unpair(w http.ResponseWriter, r *http.Request) error {
	kind, name := store.Kind(r.PathValue("kind")), r.PathValue("name")
	if err := a.record(r, pairingRecord("pairing.revoke", "revoke the paired", kind, name)); err != nil {
		return err
	}
	if err := a.Store.Revoke(r.Context(), kind, name); errors.Is(err, store.ErrNotFound) {
		return api.NoSuch.Errorf("no %s %q is paired or has a code", kind, name)
	} else if err != nil {
		return err
	}
	return status(w, "revoked")
}
