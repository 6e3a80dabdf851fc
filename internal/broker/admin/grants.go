package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
)

// Grant is a grant as the admin sends and gets it, and as Wardgate's grants.json holds it.
type Grant struct {
	store.Grant
	Action string `json:"action"`
	Covers string `json:"covers,omitempty"` // Match, in words
}

func presentGrant(grant store.Grant) Grant {
	return Grant{Grant: grant, Action: "allow", Covers: grant.Match.String()}
}

// Validate returns why the grant cannot be saved.
func (g Grant) Validate() error {
	kind, name := g.Scope.Kind(), g.Scope.Name()
	switch {
	case g.Agent == "":
		return fmt.Errorf("agent_id is required; %s means any agent", store.AnyAgent)
	case name == "" || kind != api.KindConclave && kind != api.KindEndpoint:
		return fmt.Errorf("the scope %q is neither conclave:NAME nor endpoint:NAME", g.Scope)
	case cmp.Or(g.Action, "allow") != "allow":
		return fmt.Errorf("a grant can only allow, and its action is %q", g.Action)
	case kind == api.KindConclave && g.Match.Method+g.Match.Path+string(g.Match.Operation) != "":
		return fmt.Errorf("method, path and operation match requests, and %s runs commands", g.Scope)
	case kind == api.KindEndpoint && g.Match.Host != "":
		return fmt.Errorf("a host is reached from a conclave, and %s takes requests", g.Scope)
	case kind == api.KindEndpoint && g.Match.Command+g.Match.ArgsPattern+g.Match.CwdPattern != "":
		return fmt.Errorf("command, args_pattern and cwd_pattern match commands, and %s takes requests", g.Scope)
	}
	return g.Match.Validate()
}

// Until says how long the grant lasts.
func (g Grant) Until() string {
	if g.Expires.IsZero() {
		return "for good"
	}
	return "until " + g.Expires.Format(time.RFC3339)
}

// DecodeGrants reads a grant, or a list of them, strictly: a misspelt field of match would widen one.
func DecodeGrants(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(v)
}

func describeGrant(g *store.Grant) string {
	return fmt.Sprintf("%s covers %s, %s", g.ID, g.Match, Grant{Grant: *g}.Until())
}

func (a *API) grants(w http.ResponseWriter, r *http.Request) error {
	grants, err := a.Store.Grants(r.Context())
	if err != nil {
		return err
	}
	shown := make([]Grant, len(grants))
	for i, grant := range grants {
		shown[i] = presentGrant(grant)
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"grants": shown})
}

func (a *API) addGrant(w http.ResponseWriter, r *http.Request) error {
	data, err := httpio.ReadBody(r)
	if err != nil {
		return err
	}
	var grant Grant
	if err = DecodeGrants(data, &grant); err == nil {
		err = grant.Validate()
	}
	if err != nil {
		return api.Usage.Errorf("bad grant: %v", err)
	}
	grant.ID = cmp.Or(grant.ID, store.NewGrantID())
	// The record comes first, and must name the grant that will be in force.
	if err := a.Store.MergeGrant(r.Context(), &grant.Grant); err != nil {
		return err
	}
	record := audit.Record{
		Tool:   "grant",
		Grant:  grant.ID,
		Agent:  grant.Agent,
		Scope:  grant.Scope,
		Line:   describeGrant(&grant.Grant),
		Reason: grant.Reason,
	}
	if err := a.record(r, record); err != nil {
		return err
	}
	if err := a.Store.AddGrants(r.Context(), &grant.Grant); err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, presentGrant(grant.Grant))
}

func (a *API) revokeGrant(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	grants, err := a.Store.Grants(r.Context())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(grants, func(g store.Grant) bool { return g.ID == id })
	if i < 0 {
		return api.NoSuch.Errorf("there is no grant %.100q", id)
	}
	record := audit.Record{
		Tool:  "revoke",
		Grant: id,
		Agent: grants[i].Agent,
		Scope: grants[i].Scope,
		Line:  describeGrant(&grants[i]),
	}
	if err := a.record(r, record); err != nil {
		return err
	}
	if err := a.Store.RevokeGrant(r.Context(), id); err != nil {
		return err
	}
	return status(w, "revoked")
}
