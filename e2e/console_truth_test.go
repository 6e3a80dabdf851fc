package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const withTiers = `
agents:
  - {id: agent, key_env: AGENT_KEY}
  - {id: free, key_env: FREE_KEY, tier: permissive}
  - {id: held, key_env: HELD_KEY, tier: strict}
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    approvals: {mode: deny-side-effects}
    rules:
      - {match: {command: git, args: [push]}, action: ask, network: true}
      - {match: {command: date}, action: allow, rate_limit: {max: 1, window: 1h}}
  spare: {key_env: SPARE_KEY, description: The other one, approvals: {mode: deny-side-effects}}
server: {listen: "$ADDR", admin_key_env: ADMIN_KEY, jwt: {secret_env: JWT_SECRET, issuer: us}}
`

func TestConsoleDescribesWhatAnAgentWouldMeet(t *testing.T) {
	onSites(t, withTiers, func(t *testing.T, s site) {
		s.loadsMayFail.Store(true)
		must(t, os.Mkdir(s.Dir+"/clis", 0o755))
		must(t, s.Write("clis/clis.json", `[{"name": "tee", "category": "files", "description": "Copies", "install": "coreutils"}]`))
		s.Daemon.Kill()
		must(t, s.StartDaemon("code", "clis_dir: $DIR/clis"))
		s.visit("/#extensions/code")
		s.sees(".sections", "ask git push, with the network", "allow date, at most 1 in 1h", "Redirects", "Network")
		s.sees(".clis", "tee", "ask")
		s.set("agent", "free")
		s.sees(".sections", "allow git push")
		s.sees(".clis", "allow")
		s.set("agent", "held")
		s.sees(".sections", "deny date", "may run no commands")
		if n := s.records(""); n != 0 {
			t.Errorf("looking left %d records", n)
		}

		// A slow answer about one conclave must not be drawn under the address of the next.
		s.intercept("/conclaves/spare", `new Promise((resolve) => (window.answer = () => resolve(real(url, {headers: request.headers}))))`)
		s.click(`[href="/#extensions/spare"]`)
		s.lacks(".split > :nth-child(2)", "git push")
		s.click(`[href="/#extensions/code"]`)
		s.sees(".sections", "git push")
		s.script("answer()")
		s.intercept("/conclaves/spare", unchanged)
		s.Daemon.Kill()
		s.sees(".sections", "disconnected", "git push")
		must(t, s.StartDaemon("code", ""))

		s.tab("console")
		s.set("command", "date")
		s.sees(".verdict", "at once")
		s.cli("exec", "code", "date").expect(t, 0)
		s.sees(".verdict", "rate limit", "used up")
		s.intercept("/console/check", unreachable)
		s.set("command", "ls")
		s.sees(".verdict", "cannot be reached")
		s.intercept("/console/check", unchanged)
		s.set("conclave", "spare")
		s.sees(".verdict", "not connected")
		s.lacks(".verdict", "at once")
	})
}

func TestConsoleCountsAndDrawsWhatHappened(t *testing.T) {
	onSites(t, withTiers, func(t *testing.T, s site) {
		s.cli("exec", "code", "ls absent").expect(t, 2)
		s.call("AGENT_KEY", "POST", "/conclaves/spare/exec", `{"raw": "ls"}`, 503, nil)
		for i := range 13 {
			s.call("AGENT_KEY", "POST", fmt.Sprintf("/conclaves/typo%d/exec", i), `{"raw": "ls"}`, 404, nil)
		}
		const subject = "spiffe://example.com/runner"
		claims := jwt.MapClaims{"sub": subject, "iss": "us", "exp": time.Now().Add(time.Hour).Unix()}
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(s.Key("JWT_SECRET")))
		must(t, err)
		s.Keys["TOKEN"] = token
		s.launch(s.CLIAs("TOKEN", "exec", "code", "ls"))().expect(t, 0)

		s.visit("/#graph")
		if shown := s.sees(".graph", "spare", subject); strings.Contains(shown, "typo") {
			t.Errorf("the graph shows %s", shown)
		}
		s.tab("overview")
		s.sees(".tiles", "1 failed · 13 refused · 1 outage")
		s.click(`li:has([href*="spiffe"]) button`)
		s.enter("reason", "looping")
		s.sees(".thirds", "looping")
		s.launch(s.CLIAs("TOKEN", "exec", "code", "ls"))().expect(t, 126, "locked: looping")
	})
}
