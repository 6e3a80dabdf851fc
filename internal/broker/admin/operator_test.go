package admin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

// operatorKey pairs an operator.
func (f *fixture) operatorKey(name string, role store.Role) string {
	f.t.Helper()
	request := fmt.Sprintf(`POST /ui/api/pairing {"kind": "operator", "name": %q, "role": %q}`, name, role)
	return decode[api.Paired](f.expect(200, redeeming(decode[Code](f.asAdmin(200, request)).Code))).Key
}

func TestAnApproverOnlyAnswers(t *testing.T) {
	f := newFixture(t)
	key := f.operatorKey("reviewer", "")
	for _, route := range f.routes() {
		method, path, _ := strings.Cut(route.pattern, " ")
		f.expect(403, method+" "+Prefix+strings.NewReplacer("{", "", "}", "").Replace(path), bearer(key)).holds("only an admin")
	}
	f.expect(403, "GET /ui/api/events?only=tool.result", bearer(key))
	if body := f.expect(200, "GET /health", bearer(key)).Body.String(); strings.Contains(body, "policy_hash") {
		t.Errorf("an approver is told %s", body)
	}

	asked := &store.Approval{ID: "a", Agent: "coder", Expires: f.Now().Add(time.Hour), View: []byte("{}")}
	storetest.Check(t, f.Store.CreateApproval(t.Context(), asked, nil))
	f.expect(403, "POST /ui/api/approvals/a/approve?grant=1h", bearer(key)).holds("nothing was approved")
	f.expect(200, "POST /ui/api/approvals/a/deny", bearer(key))
	f.asAdmin(200, "GET /ui/api/audit?q=denied").holds(`"operator":"reviewer"`, `"approver":"human:reviewer"`)
}

func TestSessionsHoldOnEveryBrokerUntilTheirKeyEnds(t *testing.T) {
	storetest.Each(t, func(t *testing.T, options store.Options) {
		f := fixtureOn(t, options)
		key := f.operatorKey("on-call", store.RoleAdmin)
		named, byKey := f.signIn(key), f.signIn(adminKey)
		f.API = New(f.Options) // as after a restart
		f.mux = newMux(f.API)
		f.expect(200, "GET /ui/api/session", named.use).holds(`"name":"on-call"`, `"role":"admin"`)
		f.expect(200, "GET /ui/api/session", byKey.use).holds(`"name":"admin"`)

		f.reload(testYAML, "another-admin-key-altogether")
		f.expect(401, probe, byKey.use)
		events := f.stream("", named.use)
		f.expect(200, "DELETE /ui/api/pairing/operator/on-call", named.use)
		events.ends()
		f.expect(401, probe, named.use)
		f.expect(401, probe, bearer(key))

		f.reload(testYAML, adminKey)
		f.operatorKey("on-call", store.RoleAdmin)
		f.expect(401, probe, named.use)
	})
}

func TestKeysOfOtherKindsOpenNothing(t *testing.T) {
	f := newFixture(t)
	f.expect(401, probe, bearer(decode[api.Paired](f.expect(200, redeeming(f.code("agent", "a").Code))).Key))
	if _, err := f.Gate.Authenticate(t.Context(), f.operatorKey("on-call", store.RoleAdmin)); err == nil {
		t.Error("an operator's key is an agent's")
	}
	f.asAdmin(400, `POST /ui/api/pairing {"kind": "operator", "name": "a", "role": "root"}`).holds("approver or admin")
	f.asAdmin(400, `POST /ui/api/pairing {"kind": "agent", "name": "a", "role": "admin"}`).holds("only an operator")
}

func TestCancellingACodeLeavesTheKey(t *testing.T) {
	f := newFixture(t)
	key := f.operatorKey("reviewer", store.RoleApprover)
	code := f.code("operator", "reviewer").Code
	f.asAdmin(200, "GET /ui/api/pairing").holds(`"codes":[{"kind":"operator","name":"reviewer"`)
	f.asAdmin(200, "DELETE /ui/api/pairing/operator/reviewer/code")
	f.expect(403, redeeming(code))
	f.expect(200, "GET /ui/api/approvals", bearer(key))
	f.asAdmin(404, "DELETE /ui/api/pairing/operator/reviewer/code")
}

func TestASecondUnlockSignsNothing(t *testing.T) {
	f := newFixture(t)
	f.asAdmin(200, "POST /ui/api/agents/coder/lock")
	f.asAdmin(200, "POST /ui/api/agents/coder/unlock")
	f.asAdmin(404, "POST /ui/api/agents/coder/unlock").holds("not locked")
	if found := decode[searchPage](f.asAdmin(200, "GET /ui/api/audit?q=unlock")).Records; len(found) != 1 {
		t.Errorf("the log has %+v", found)
	}
}
