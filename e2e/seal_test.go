package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/testkit/rig"
)

const sealedConfig = agents + `
server: {listen: "$ADDR", admin_key_env: ADMIN_KEY, seal: {key_env: SEAL_KEY}}
endpoints:
  api: &sealed
    upstream: %s
    auth: {sealed: true}
    filter: {enabled: false}
    rules: [{match: {method: DELETE}, action: ask}, {match: {method: GET}, action: allow}]
  other: *sealed
`

func TestSealedCredentials(t *testing.T) {
	t.Parallel()
	s, u := prepare(t), newUpstream(t)
	s.Keys["SEAL_KEY"] = strings.Repeat("0", 64)
	must(t, s.Configure(fmt.Sprintf(sealedConfig, u.URL)))
	must(t, s.StartBroker())
	const secret = "plain words only"
	header := func(name string, args ...string) string {
		return "X-Wardgate-Sealed-" + name + ": " + strings.TrimSpace(s.wardgate(append([]string{"seal"}, args...)...).expect(t, 0).stdout)
	}
	bearer, bound := header("Authorization", "Bearer "+secret), header("x-auth-token", "-key-env", "SEAL_KEY", "--endpoint", "api", "tiny")

	got := s.cli("-i", "-H", bearer, "-H", bound, "-H", "X-Auth-Token: mine", "/api/echo").
		expect(t, 0, `"Authorization":["[SENSITIVE DATA REDACTED]"]`, `"X-Auth-Token":["[SENSITIVE DATA REDACTED]"]`, "X-Echo: [SENS")
	if strings.Contains(got.stdout, secret) || strings.Contains(got.stdout, "Sealed") {
		t.Errorf("got %s", got.stdout)
	}
	// The AGPL Wardgate sealed this value, which is "Bearer tok".
	s.cli("-H", "X-Wardgate-Sealed-Authorization: LsV12PGxP6vNMoxmo3OThvZzitUGWLDy6Tec3NhOrs4Jz+Ol3SU=", "/api/echo?Bearer+tok").
		expect(t, 0, `"uri":"/echo?[SENSITIVE DATA REDACTED]"`)

	calls := u.calls.Load()
	s.cli("/api/echo").expect(t, 1, "needs a sealed credential")
	s.cli("-X", "DELETE", "-H", bearer, "-H", "X-Wardgate-Sealed-X-Api-Key: AAAA", "/api/echo").expect(t, 1, "does not open")
	s.cli("-H", bound, "/other/echo").expect(t, 1, "does not open")
	s.cli("-H", header("Cookie", "a=b"), "/api/echo").expect(t, 1, "cannot be sent sealed")
	if u.calls.Load() != calls {
		t.Error("a refused request went out")
	}

	wait := s.launchWaiting(s.CLI("-X", "DELETE", "-H", bearer, "/api/echo"))
	asked := s.pending()
	if shown := fmt.Sprint(asked); strings.Contains(shown, secret) || strings.Contains(shown, "Sealed") {
		t.Errorf("the approver sees %s", shown)
	}
	s.wardgate("approvals", "approve", asked.ID).expect(t, 0)
	wait().expect(t, 0, `"Authorization":["[SENSITIVE DATA REDACTED]"]`)
	s.wardgate("seal", "--key-env", "AGENT_KEY", "value").expect(t, 1, "64 hex digits")
}

func TestProxy(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	s := start(t, endpointConfig(u.URL, ""))
	addr, err := rig.FreeAddr()
	must(t, err)
	away, err := rig.FreeAddr()
	must(t, err)
	configure := func(text string) {
		must(t, s.Write("next.yaml", text))
		must(t, os.Rename(filepath.Join(s.Dir, "next.yaml"), filepath.Join(s.Dir, "cli.yaml")))
	}
	servers := "server: [http://" + away + ", $URL]\n"
	configure(servers + "key: " + s.Keys["AGENT_KEY"])
	proxy, err := s.Start("proxy", s.CLI("proxy", "-listen", addr))
	must(t, err)
	must(t, proxy.AwaitLog("listening"))
	send := func(path string, change func(*http.Request), status int, text string) {
		t.Helper()
		req, err := http.NewRequest("POST", "http://"+addr+path, strings.NewReader("a=1"))
		must(t, err)
		req.Header.Set("Authorization", "Bearer placeholder")
		if change != nil {
			change(req)
		}
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		defer resp.Body.Close()
		// An event stream stays open, so only what is wanted is read.
		var got []byte
		for buffer := make([]byte, 4096); !strings.Contains(string(got), text) && err == nil; {
			var n int
			n, err = resp.Body.Read(buffer)
			got = append(got, buffer[:n]...)
		}
		if resp.StatusCode != status || !strings.Contains(string(got), text) {
			t.Errorf("%s: want %d with %q, got %s: %s", path, status, text, resp.Status, got)
		}
	}
	send("/api/a%2Fb?x=1;y", nil, 200, `"uri":"/a%2Fb?x=1;y"`)
	send("/api/echo", nil, 200, `"body":"a=1"`)
	send("/api/events", nil, 200, "data: ready")
	close(u.next)
	send("/api/admin/x", nil, 403, "not for agents")
	send("/api/echo", func(r *http.Request) { r.Header.Set("Origin", "https://example.com") }, 403, "web page")
	send("/api/echo", func(r *http.Request) { r.Host = "example.com" }, 403, "web page")
	configure("key: [")
	send("/api/echo", nil, 200, "a=1")
	configure(servers + "key: another")
	send("/api/echo", nil, 401, "unauthorized")
	s.Broker.Kill()
	send("/api/echo", nil, 502, "wardgate-cli proxy:")
	must(t, proxy.Signal(syscall.SIGTERM))
	<-proxy.Exited
}
