package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"wardgate/internal/broker/mcp"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// secure points the CLI and a new daemon at addr, over TLS with the rig's private CA.
func (s system) secure(addr string) {
	s.t.Helper()
	must(s.t, s.Write("cli.yaml", "server: https://"+addr+"\nkey_env: AGENT_KEY\nca_file: $DIR/ca.pem\n"))
	must(s.t, s.StartDaemon("code", "server: wss://"+addr+"/conclaves/ws\nca_file: $DIR/ca.pem\n"))
}

func TestNativeTLS(t *testing.T) {
	s := prepare(t)
	must(t, s.Certify())
	must(t, s.Configure(allowAll+`server: {listen: "$ADDR", tls: {cert_file: cert.pem, key_file: key.pem}}`))
	must(t, s.StartBroker())
	s.secure(s.Addr)
	converse(t, s.CLI("exec", "-i", "code", "cat"))
	s.wardgate("approvals", "list").expect(t, 0, "No request waits")

	// No variable adds to what the CLI trusts.
	must(t, s.Write("cli.yaml", "server: https://$ADDR\nkey_env: AGENT_KEY\n"))
	t.Setenv("SSL_CERT_FILE", filepath.Join(s.Dir, "ca.pem"))
	t.Setenv("SSL_CERT_DIR", s.Dir)
	s.cli("exec", "code", "ls").expect(t, 125, "certificate")
	s.cli("-k", "/endpoints").expect(t, 2)
}

func TestNoVariableGivesTheCLIAProxy(t *testing.T) {
	s := start(t, allowAll)
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy was used") }))
	defer proxy.Close()
	// Go never proxies a loopback address, and this is another way to name the same listener.
	must(t, s.Write("cli.yaml", "server: "+strings.Replace(s.URL, "127.0.0.1", "0.0.0.0", 1)+"\nkey_env: AGENT_KEY\n"))
	must(t, s.Write("agent.env", "HTTP_PROXY="+proxy.URL+"\n"))
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "ALL_PROXY": proxy.URL, "WARDGATE_URL": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(name, value)
	}
	s.cli("-env", "agent.env", "conclaves").expect(t, 0, `"code"`)
	s.cli(proxy.URL+"/endpoints").expect(t, 2)
}

// behindNginx starts nginx with the example's config, and returns its address.
func (s system) behindNginx() string {
	s.t.Helper()
	testkit.Need(s.t, "nginx")
	addr, err := rig.FreeAddr()
	must(s.t, err)
	example, err := os.ReadFile("../examples/nginx.conf")
	must(s.t, err)
	must(s.t, s.Certify())
	config := "daemon off; master_process off; pid $DIR/nginx.pid; events {}\nhttp {\naccess_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path $DIR/nginx;\n"
	}
	config += strings.NewReplacer("listen 443", "listen "+addr, "/etc/wardgate", "$DIR", "127.0.0.1:8080", "$ADDR").Replace(string(example))
	must(s.t, s.Write("nginx.conf", config+"}\n"))
	nginx, err := s.Start("nginx", exec.Command("nginx", "-e", "stderr", "-c", filepath.Join(s.Dir, "nginx.conf")))
	must(s.t, err)
	must(s.t, nginx.Await(func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}))
	return addr
}

func TestThroughNginx(t *testing.T) {
	withoutRaceDetector(t)
	u := newUpstream(t)
	s := start(t, asking+strings.TrimPrefix(endpointConfig(u.URL, ""), agents))
	s.secure(s.behindNginx())
	converse(t, s.CLI("exec", "-i", "code", "cat"))
	const size = 20 << 20
	if got := s.pump(s.CLI("exec", "-i", "code", "cat"), random(size)); got != digest(t, random(size)) {
		t.Error("bulk data was changed")
	}
	s.cli("-d", "a=1", "/api/a%2Fb").expect(t, 0, `"uri":"/a%2Fb"`)
	followEvents(t, u, s.CLI("-s", "/api/events"))

	// While the broker is away, nginx answers in its place.
	wait := s.launchWaiting(s.CLI("exec", "code", "touch made"))
	must(t, s.Broker.Signal(syscall.SIGTERM))
	<-s.Broker.Exited
	must(t, s.StartBroker())
	s.wardgate("approvals", "approve", s.pending().ID).expect(t, 0)
	if wait().expect(t, 0); !s.exists("made") {
		t.Error("it did not run")
	}
}

func TestConsoleAndMCPThroughNginx(t *testing.T) {
	s := start(t, withConsole)
	addr := s.behindNginx()
	s.secure(addr)
	pair, err := tls.LoadX509KeyPair(filepath.Join(s.Dir, "cert.pem"), filepath.Join(s.Dir, "key.pem"))
	must(t, err)
	b := openBrowser(t, phone)
	b.do(chromedp.Navigate("https://" + addr + "/hitl"))
	b.enter("key", s.Key("ADMIN_KEY"))
	b.sees(".link", "Live")

	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(pair.Leaf)
	req, err := http.NewRequestWithContext(t.Context(), "POST", "https://"+addr+mcp.Path, strings.NewReader(execMessage("echo ran | tee made")))
	must(t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + s.Key("AGENT_KEY")}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	replied := make(chan string, 1)
	go func() {
		resp, err := (&http.Transport{TLSClientConfig: trust}).RoundTrip(req)
		if err != nil {
			replied <- err.Error()
			return
		}
		defer resp.Body.Close()
		reply, _ := io.ReadAll(resp.Body) // what is missing fails the test
		replied <- string(reply)
	}()
	b.sees(".request .line", "tee made")
	b.click(".request .approve")
	if reply := <-replied; !strings.Contains(reply, `"text":"ran\n"`) {
		t.Errorf("the call gave %s", reply)
	}
}
