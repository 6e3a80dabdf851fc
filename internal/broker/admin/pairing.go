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

	"mvdan.cc/sh/v3/syntax"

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
	Life api.Duration `json:"expires_in,omitempty"`
	// Server is the broker's address as the new host will reach it. The default is server.base_url.
	Server string `json:"server,omitempty"`
}

// Code is a pairing code, with what to type on the new host.
type Code struct {
	Kind    store.Kind `json:"kind"`
	Name    string     `json:"name"`
	Code    string     `json:"code"`
	Expires time.Time  `json:"expires_at"`
	Command string     `json:"command"`
	// Config is what wardgate-cli must have been given before an agent runs Command.
	Config string `json:"config,omitempty"`
	// Curl prints an agent's key, for one that speaks MCP or HTTP.
	Curl string `json:"curl,omitempty"`
	// Replaces means that the name is paired already, and loses its key when the code is used.
	Replaces bool `json:"replaces,omitempty"`
}

func (a *API) paired(w http.ResponseWriter, r *http.Request) error {
	identities, err := a.Store.Identities(r.Context())
	if err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"paired": identities})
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
	default:
		return api.Usage.Errorf("kind must be conclave or agent")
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

func (a *API) newCode(w http.ResponseWriter, r *http.Request) error {
	var req CodeRequest
	if err := httpio.ReadJSON(r, &req); err != nil {
		return err
	}
	cfg, life := a.Gate.Config(), cmp.Or(time.Duration(req.Life), defaultCodeLife)
	if err := pairable(cfg, req.Kind, req.Name); err != nil {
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
	code := Code{Kind: req.Kind, Name: req.Name, Expires: a.Now().Add(life)}
	for _, old := range identities {
		code.Replaces = code.Replaces || old.Kind == req.Kind && old.Name == req.Name
	}
	if err := a.record(r, pairingRecord("pairing.code", "make a pairing code for", req.Kind, req.Name)); err != nil {
		return err
	}
	if code.Code, err = a.Store.NewPairingCode(r.Context(), req.Kind, req.Name, code.Expires); err != nil {
		return err
	}
	code.instruct(server.String())
	return httpio.JSON(w, http.StatusOK, code)
}

func (c *Code) instruct(server string) {
	if c.Kind == store.KindConclave {
		c.Command = fmt.Sprintf("conclave pair --server %s %s", shellWord(server), c.Code)
		return
	}
	c.Config = fmt.Sprintf("server: %q\nkey_env: WARDGATE_AGENT_KEY", server)
	c.Command = fmt.Sprintf("(umask 077; wardgate-cli pair %s >> .env)", c.Code)
	c.Curl = fmt.Sprintf(`curl -sS %s -d '{"code": "%s"}'`, shellWord(server+api.RedeemPath), c.Code)
}

// shellWord quotes a URL, if a shell would make anything else of it.
func shellWord(address string) string {
	quoted, _ := syntax.Quote(address, syntax.LangBash) // it fails only on a NUL, which no URL has
	return quoted
}

func pairingRecord(tool, verb string, kind store.Kind, name string) audit.Record {
	record := audit.Record{Tool: tool, Line: fmt.Sprintf("%s %s %s", verb, kind, name)}
	if kind == store.KindAgent {
		record.Agent = name
	} else {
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
		err = a.record(r, pairingRecord("pairing.redeem", "pair", id.Kind, id.Name))
	}
	if err != nil {
		return errors.Join(err, a.Store.Unpair(context.WithoutCancel(r.Context()), id.Kind, id.Name))
	}
	w.Header().Set("Cache-Control", "no-store")
	return httpio.JSON(w, http.StatusOK, api.Paired{Kind: string(id.Kind), Name: id.Name, Key: key})
}

func (a *API) pair(ctx context.Context, kind store.Kind, code string) (store.Identity, string, error) {
	id, key, err := a.Store.Pair(ctx, cmp.Or(kind, store.KindConclave), code)
	if kind == "" && errors.Is(err, store.ErrBadCode) {
		return a.Store.Pair(ctx, store.KindAgent, code)
	}
	return id, key, err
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
