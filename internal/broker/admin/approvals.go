package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
	"wardgate/internal/term"
	"wardgate/policy"
)

const historyLength = 100

// Approval is an approval as the admin gets it. Control and bidirectional characters in its
// texts are written as escapes.
type Approval struct {
	ID          string       `json:"id"`
	Agent       string       `json:"agent_id"`
	Status      store.Status `json:"status"`
	CreatedAt   time.Time    `json:"created_at"`
	ExpiresAt   time.Time    `json:"expires_at"`
	RespondedAt time.Time    `json:"responded_at,omitzero"`
	DecidedBy   string       `json:"decided_by,omitempty"`
	Reason      string       `json:"reason,omitempty"` // the approver's
	// Used means that the action went ahead, which an approved one does only if its caller waits or resumes it.
	Used bool `json:"used"`
	// Result is the last record of an action that went ahead.
	Result *summary `json:"result,omitempty"`

	// View has secrets masked once the approval is over.
	View approval.View `json:"view"`
	// Grants says what approving with ?grant= would cover.
	Grants []string `json:"grants,omitempty"`
	// WiderGrants says what it would cover with &any_operands=true, if that is more.
	WiderGrants []string `json:"any_operands_grants,omitempty"`

	// The rest repeats View in the shape that Wardgate's clients read.
	Endpoint    string            `json:"endpoint"`
	Method      string            `json:"method"`
	Path        string            `json:"path"`
	ContentType string            `json:"content_type,omitempty"`
	Summary     string            `json:"summary,omitempty"`
	Body        string            `json:"body,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
}

// present gives a as the admin gets it: whole, or as brief as a list needs it.
func present(a *store.Approval, brief bool) (Approval, error) {
	if a.Status != store.Pending {
		a.Request = nil // once it is answered, only the masked view is shown
	}
	held, err := approval.Unpack(a)
	if err != nil {
		return Approval{}, err
	}
	if brief {
		held.View, a.Grants = held.View.Brief(), nil
	}
	shown := Approval{
		ID:          a.ID,
		Agent:       a.Agent,
		Status:      a.Status,
		CreatedAt:   a.Created,
		ExpiresAt:   a.Expires,
		RespondedAt: a.Responded,
		DecidedBy:   a.DecidedBy,
		Reason:      term.Text(a.Reason),
		Used:        a.Used,
		View:        held.View.Map(term.Text),
	}
	shown.flatten()
	offers, err := narrowGrants(a)
	shown.Grants = describeChoice(offers, false)
	if wider := describeChoice(offers, true); !slices.Equal(wider, shown.Grants) {
		shown.WiderGrants = wider
	}
	return shown, err
}

// presentOver is present for an approval that may be over, with what came of it.
func (a *API) presentOver(ctx context.Context, found *store.Approval) (Approval, error) {
	shown, err := present(found, false)
	if found.Used {
		if record, err := a.Audit.Lookup(ctx, found.ID); err == nil { // it may have been pruned
			shown.Result = new(a.summarizeNow(ctx, record))
		}
	}
	return shown, err
}

func describeChoice(offers []policy.Grant, anyOperands bool) (lines []string) {
	for _, grant := range policy.ChooseGrants(offers, anyOperands) {
		lines = append(lines, term.Line(grant.String()))
	}
	return lines
}

func (a *Approval) flatten() {
	view := a.View
	a.Endpoint, a.Method, a.Path = view.Target()
	a.Summary, a.Body = view.Line, cmp.Or(view.Diff, view.Body)
	a.Headers = map[string]string{}
	if api.ClassOf(view.Tool) == api.ClassRequest {
		a.ContentType = view.Headers.Get("Content-Type")
		for name, values := range view.Headers {
			a.Headers[name] = strings.Join(values, ", ")
		}
		return
	}
	a.Headers["Conclave"], a.Headers["Cwd"] = view.Scope.Name(), view.Dir
	switch view.Tool {
	case api.ToolExec:
		command, args, _ := strings.Cut(strings.TrimSpace(view.Line), " ")
		a.ContentType, a.Body = "exec", view.Line
		a.Headers["Command"], a.Headers["Args"] = command, args
	case api.ToolRun:
		a.ContentType, a.Body = "exec", view.Line
		a.Headers["Command"], a.Headers["Expanded"] = view.Template, view.Line
	}
}

func narrowGrants(a *store.Approval) (grants []policy.Grant, err error) {
	if len(a.Grants) > 0 {
		err = json.Unmarshal(a.Grants, &grants)
	}
	return grants, err
}

// pending lists what waits. Each can be megabytes, so whoever polls asks for ?brief.
func (a *API) pending(w http.ResponseWriter, r *http.Request) error {
	approvals, err := a.Store.Pending(r.Context())
	if err != nil {
		return err
	}
	brief := r.URL.Query().Has("brief")
	return httpio.JSONList(w, "approvals", len(approvals), func(i int) (any, error) {
		if brief {
			return present(&approvals[i], true)
		}
		whole, err := a.Store.Approval(r.Context(), approvals[i].ID)
		if err != nil {
			return nil, err
		}
		return present(whole, false)
	})
}

func (a *API) history(w http.ResponseWriter, r *http.Request) error {
	approvals, err := a.Store.History(r.Context(), historyLength)
	if err != nil {
		return err
	}
	return httpio.JSONList(w, "history", len(approvals), func(i int) (any, error) {
		if approvals[i].View != nil {
			return a.presentOver(r.Context(), &approvals[i])
		}
		whole, err := a.Store.Approval(r.Context(), approvals[i].ID)
		if err != nil {
			return nil, err
		}
		return a.presentOver(r.Context(), whole)
	})
}

// withApproval gives h the approval that the path names.
func (a *API) withApproval(h func(http.ResponseWriter, *http.Request, *store.Approval) error) httpio.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		found, err := a.Store.Approval(r.Context(), r.PathValue("id"))
		if err != nil {
			return err
		}
		return h(w, r, found)
	}
}

func (a *API) approval(w http.ResponseWriter, r *http.Request, found *store.Approval) error {
	shown, err := a.presentOver(r.Context(), found)
	if err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, shown)
}

// approvalBody sends all of the input, of which the view may hold only the start.
func (a *API) approvalBody(w http.ResponseWriter, r *http.Request, found *store.Approval) error {
	if found.Status != store.Pending {
		return store.ErrBodyGone
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("Content-Length", strconv.FormatInt(found.BodySize, 10))
	_, _ = io.Copy(w, a.Store.Body(r.Context(), found)) // the length shows if it is cut short
	return nil
}

func (a *API) approve(w http.ResponseWriter, r *http.Request, found *store.Approval) error {
	decision, reply := store.Decision{Approve: true}, map[string]any{"status": "approved"}
	if period := r.URL.Query().Get("grant"); period != "" {
		if who := operatorOf(r); !who.may(store.RoleAdmin) {
			return who.refusal("make a grant; nothing was approved")
		}
		offers, err := narrowGrants(found)
		if err != nil {
			return err
		}
		anyOperands := r.URL.Query().Get("any_operands") == "true"
		if decision.Grants, err = a.grantsFor(found, period, policy.ChooseGrants(offers, anyOperands)); err != nil {
			return err
		}
		reply["grants"] = decision.Grants
		if !anyOperands && slices.ContainsFunc(offers, needsAnyOperands) {
			reply["grant_error"] = "a command whose operands are not known in advance is approved once; " +
				"only --any-operands (any_operands=true) grants it"
		} else if len(decision.Grants) == 0 {
			reply["grant_error"] = "no narrow grant covers this action, so it is approved once"
		}
	}
	if err := a.decide(r, found, decision); err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, reply)
}

func needsAnyOperands(offer policy.Grant) bool { return offer.Pin != nil && !offer.Pin.Exact }

func (a *API) grantsFor(found *store.Approval, period string, matches []policy.Grant) ([]*store.Grant, error) {
	var expires time.Time
	if period != "always" {
		duration, err := time.ParseDuration(period)
		if err != nil || duration <= 0 {
			return nil, api.Usage.Errorf("grant must be a duration such as 30m, or always; nothing was approved")
		}
		expires = a.Now().Add(duration)
	}
	var grants []*store.Grant
	for _, match := range matches {
		grants = append(grants, &store.Grant{
			Agent:   found.Agent,
			Scope:   found.Scope,
			Expires: expires,
			Reason:  "approval " + found.ID,
			Match:   match,
		})
	}
	return grants, nil
}

// deny takes its reason from ?reason= or from a JSON body.
func (a *API) deny(w http.ResponseWriter, r *http.Request, found *store.Approval) error {
	reason, err := reasonOf(r)
	if err != nil {
		return err
	}
	if err := a.decide(r, found, store.Decision{Reason: reason}); err != nil {
		return err
	}
	return status(w, "denied")
}

func reasonOf(r *http.Request) (string, error) {
	body := struct{ Reason string }{r.URL.Query().Get("reason")}
	if r.ContentLength == 0 {
		return body.Reason, nil
	}
	err := httpio.ReadJSON(r, &body)
	return body.Reason, err
}

// decide saves the answer. Of two racing answers only one holds, so here the record comes second;
// the action's own records name its approver in any case.
func (a *API) decide(r *http.Request, found *store.Approval, decision store.Decision) error {
	decision.By = operatorOf(r).approver()
	decided, err := a.Store.Decide(r.Context(), found.ID, decision)
	if err != nil {
		return err
	}
	lines := []string{string(decided.Status) + " " + found.ID}
	for _, grant := range decision.Grants {
		lines = append(lines, describeGrant(grant))
	}
	record := audit.Record{
		Tool:     "approval",
		Agent:    found.Agent,
		Scope:    found.Scope,
		Line:     strings.Join(lines, "; "),
		Reason:   decision.Reason,
		Approver: decision.By,
	}
	if err := a.record(r, record); err != nil {
		a.Log.Error("cannot record an answer", "approval", found.ID, "error", err)
	}
	return nil
}
