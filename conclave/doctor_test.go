package conclave

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDoctorFailsWhereTheDaemonCanNeverConnect(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "127.0.0.1:0")
	serve := func(handler http.Handler, secure *tls.Config) (addr string, server *httptest.Server) {
		server = httptest.NewUnstartedServer(handler)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.TLS = secure
		if secure != nil {
			server.StartTLS()
		} else {
			server.Start()
		}
		t.Cleanup(server.Close)
		return server.Listener.Addr().String(), server
	}
	answering := func(status int) string {
		addr, _ := serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }), nil)
		return "ws://" + addr
	}
	// accepting serves each connection with use, and then closes it.
	accepting := func(use func(net.Conn)) string {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		t.Cleanup(func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				use(conn)
				conn.Close()
			}
		}()
		return "ws://" + listener.Addr().String()
	}
	secure, server := serve(b.Hub, &tls.Config{})
	mutual, _ := serve(b.Hub, &tls.Config{ClientAuth: tls.RequireAnyClientCert})
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	ca := tree(t, "ca.pem: "+string(certificate)) + "/ca.pem"
	silentTLS := accepting(func(conn net.Conn) { _ = tls.Server(conn, server.TLS).Handshake() })
	otherProtocol := accepting(func(conn net.Conn) {
		_, _ = io.WriteString(conn, "SSH-2.0-test\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	stopped, gone := serve(b.Hub, nil)
	gone.Close()

	for name, c := range map[string]struct{ server, caFile, verdict, says string }{
		"plain":                  {"ws://" + b.addr, "", "ok", "accepts the key"},
		"trusted":                {"wss://" + secure, ca, "ok", "accepts the key"},
		"untrusted":              {"wss://" + secure, "", "FAIL", "ca_file"},
		"ws against TLS":         {"ws://" + secure, ca, "FAIL", "use wss://"},
		"TLS that only hangs up": {silentTLS, ca, "FAIL", "use wss://"},
		"wss against plain":      {"wss://" + b.addr, "", "FAIL", "use ws://"},
		"a client certificate":   {"wss://" + mutual, ca, "FAIL", "certificate required"},
		"another protocol":       {otherProtocol, "", "FAIL", "malformed"},
		"no such port":           {"ws://127.0.0.1:99999", "", "FAIL", "invalid port"},
		"another service":        {answering(200), "", "FAIL", "200"},
		"a redirect":             {answering(301), "", "FAIL", "301"},
		"a wrong path":           {answering(404), "", "FAIL", "404"},
		"another release":        {answering(426), "", "FAIL", "426"},
		"busy":                   {answering(429), "", "warn", "429"},
		"a proxy with no broker": {answering(502), "", "warn", "502"},
		"a TCP proxy with none":  {accepting(func(net.Conn) {}), "", "warn", ""},
		"stopped":                {"ws://" + stopped, "", "warn", "refused"},
	} {
		var out strings.Builder
		var r report
		r.Out = &out
		r.checkBrokers(t.Context(), Config{Server: []string{c.server}, CAFile: c.caFile, Name: "code", Key: testKey})
		if !strings.HasPrefix(out.String(), c.verdict) || !strings.Contains(out.String(), c.says) {
			t.Errorf("%s: got %q, want %s and %q", name, &out, c.verdict, c.says)
		}
	}
	if brokerIsAway(&net.DNSError{IsNotFound: true}) || !brokerIsAway(&net.DNSError{IsTemporary: true}) {
		t.Error("only a name that does not exist should fail")
	}
}
