package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"wardgate/internal/testkit/fake"
)

func TestGatewayAddressesOfTheSameAPI(t *testing.T) {
	t.Parallel()
	u := fake.NewServer(t)
	s := start(t, endpointConfig(u.URL+"/v1", ""))
	u.Answer(
		fake.Reply(http.StatusFound, "moved", "Location", u.URL+"/v1/list"),
		fake.Reply(http.StatusOK, "", "Link", "<"+u.URL+`/v1/list?page=2>; rel="next"`),
		fake.Reply(http.StatusFound, "", "Location", "/v1/admin/keys"),
	)
	s.cli("-sL", "-w", "%header{link}", "/api/old").expect(t, 0, `</api/list?page=2>; rel="next"`)
	s.cli("-sL", "/api/list?page=2").expect(t, 1, "not for agents")
}

func TestAgentKeyInXAPIKey(t *testing.T) {
	t.Parallel()
	u := fake.NewServer(t, fake.Reply(http.StatusOK, "ok"))
	s := start(t, endpointConfig(u.URL, ""))
	for key, want := range map[string]int{s.Keys["AGENT_KEY"]: http.StatusOK, "wrong": http.StatusUnauthorized} {
		req, err := http.NewRequest(http.MethodGet, s.URL+"/api/messages", nil)
		must(t, err)
		req.Header = http.Header{"x-api-key": {key}, "X-Copy": {key}}
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		resp.Body.Close()
		if resp.StatusCode != want {
			t.Errorf("got status %d, want %d", resp.StatusCode, want)
		}
	}
	if got := u.Requests(); len(got) != 1 || strings.Contains(fmt.Sprint(got), s.Keys["AGENT_KEY"]) {
		t.Errorf("the upstream got %v", got)
	}
}
