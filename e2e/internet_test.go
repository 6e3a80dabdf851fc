package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"wardgate/internal/broker/audit"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

const exampleHosts = `
203.0.113.10 packages.example.com cdn.example.com new.example.com second.example.com uploads.example.com
203.0.113.11 git.example.com api.example.com github.example.com
127.0.0.1 loopback.example.com
169.254.7.7 linklocal.example.com
10.9.8.7 intranet.example.com wiki.corp.example.com
` + rig.OwnAddress + ` broker.example.com
`

// inPrivateNetwork reports whether the test may go on. If not, it has just run in a network namespace of its own.
func inPrivateNetwork(t *testing.T) bool {
	t.Helper()
	if rig.PrivateNetworkBin() != "" {
		return true
	}
	t.Parallel()
	testkit.Need(t, rig.NetworkTools()...)
	cmd, err := rig.InPrivateNetwork(bin, t.TempDir(), exampleHosts, "-test.v", "-test.run=^"+t.Name()+"$")
	if errors.Is(err, errors.ErrUnsupported) {
		testkit.Skip(t, "needs a network namespace: "+err.Error())
	}
	must(t, err)
	output, err := cmd.CombinedOutput()
	switch {
	case strings.Contains(string(output), "--- SKIP: "+t.Name()+" "):
		testkit.Skip(t, string(output))
	case err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" "):
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

// internet serves every name and address of a private network, on ports 80 and 443.
type internet struct {
	*http.ServeMux
	mu   sync.Mutex
	hits []string // each request's host and path
}

// serveInternet writes the CA of its certificate, which is for *.example.com, to ca.pem in the workspace and the rig.
func (s system) serveInternet() *internet {
	s.t.Helper()
	web := &internet{ServeMux: http.NewServeMux()}
	web.HandleFunc("/hello", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "hello from %s%s%s\n", r.Host, r.Header.Get("Proxy-Authorization"), body)
	})
	web.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
	})
	for _, port := range []string{":80", ":443"} {
		server := httptest.NewUnstartedServer(web)
		server.Listener.Close()
		server.Listener = s.listen(port)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		s.t.Cleanup(server.CloseClientConnections)
		if port == ":80" {
			server.Start()
			continue
		}
		server.StartTLS()
		ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		must(s.t, s.Write("ca.pem", ca))
		s.put("ca.pem", ca)
	}
	return web
}

func (s system) listen(addr string) net.Listener {
	s.t.Helper()
	listener, err := net.Listen("tcp", addr)
	must(s.t, err)
	s.t.Cleanup(func() { listener.Close() })
	return listener
}

func (web *internet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	web.note(r.Host + r.URL.Path)
	web.ServeMux.ServeHTTP(w, r)
}

func (web *internet) note(hit string) {
	web.mu.Lock()
	defer web.mu.Unlock()
	web.hits = append(web.hits, hit)
}

// saw counts the requests that hold text.
func (web *internet) saw(text string) int {
	web.mu.Lock()
	defer web.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(web.hits), func(hit string) bool { return !strings.Contains(hit, text) }))
}

// trustingDaemon has commands trust the internet's CA, as they would the system's.
const trustingDaemon = `
sandbox:
  isolation: namespaces
  env: {SSL_CERT_FILE: $WORKSPACE/ca.pem, CURL_CA_BUNDLE: $WORKSPACE/ca.pem, GIT_SSL_CAINFO: $WORKSPACE/ca.pem,
    PIP_CERT: $WORKSPACE/ca.pem, NODE_EXTRA_CA_CERTS: $WORKSPACE/ca.pem,
    GIT_AUTHOR_NAME: T, GIT_AUTHOR_EMAIL: t@example.com, GIT_COMMITTER_NAME: T, GIT_COMMITTER_EMAIL: t@example.com`

// startOnline starts a broker and the daemon of code, which both trust the internet. env adds to sandbox.env.
func (s system) startOnline(config, env string) {
	s.t.Helper()
	s.startTrusting(config)
	must(s.t, s.StartDaemon("code", trustingDaemon+env+"}"))
}

func (s system) line(line string) outcome { return s.cli("exec", "code", line) }

// fails checks that a program did not succeed, and that each text is in its stderr.
func (o outcome) fails(t testing.TB, texts ...string) {
	t.Helper()
	if o.code == 0 || strings.Contains(o.stdout, "hello from") {
		t.Fatalf("want a failure with %q; got exit %d\nstdout: %.2000s\nstderr: %.2000s", texts, o.code, o.stdout, o.stderr)
	}
	outcome{code: o.code, stderr: o.stderr}.expect(t, o.code, texts...)
}

// ended waits for a record of an action that is over.
func (s system) ended(match func(audit.Record) bool) (found audit.Record) {
	s.t.Helper()
	must(s.t, rig.Await(func() bool {
		lines := slices.Collect(strings.Lines(s.wardgate("audit", "export").expect(s.t, 0).stdout))
		for _, line := range slices.Backward(lines) {
			found = audit.Record{}
			must(s.t, json.Unmarshal([]byte(line), &found))
			if (found.Phase == audit.End || found.Phase == audit.Refused) && match(found) {
				return true
			}
		}
		return false
	}))
	return found
}

// forge is a git server with LFS, and the few parts of GitHub's API that the tests call. It wants its token.
type forge struct {
	root, token string
	objects     sync.Map // of LFS, by id
}

// serveForge serves acme/site.git on host, with one commit on main.
func (s system) serveForge(web *internet, host, token string) *forge {
	s.t.Helper()
	f := &forge{root: filepath.Join(s.Dir, "repositories"), token: token}
	must(s.t, os.MkdirAll(f.root, 0o755))
	f.run(s.t, `git init -q --bare -b main acme/site.git && git -C acme/site.git config http.receivepack true &&
		git init -q -b main seed && cd seed && echo first > README && git add . &&
		git -c user.name=T -c user.email=t@example.com commit -qm first && git push -q ../acme/site.git main`)
	git, err := exec.LookPath("git")
	must(s.t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + f.root, "GIT_HTTP_EXPORT_ALL=1"}}
	handle := func(pattern, authorization string, handler http.HandlerFunc) {
		web.HandleFunc(strings.Replace(pattern, "/", host+"/", 1), func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != authorization {
				http.Error(w, "who are you?", http.StatusUnauthorized)
				return
			}
			handler(w, r)
		})
	}
	basic, bearer := "Basic "+base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token)), "Bearer "+token
	handle("/acme/", basic, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // CGI takes no chunks
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(string(body))), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	})
	handle("/acme/site.git/info/lfs/", basic, http.NotFound)
	handle("POST /acme/site.git/info/lfs/objects/batch", basic, f.batch)
	handle("/storage/{id}", basic, f.object)
	handle("GET /api/v3/user", bearer, func(w http.ResponseWriter, r *http.Request) {
		reply(w, map[string]string{"login": "sam", "echo": r.Header.Get("Authorization")})
	})
	handle("GET /api/v3/repos/acme/site/issues", bearer, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("page") == "" {
			w.Header().Set("Link", "<https://"+host+r.URL.Path+`?page=2>; rel="next"`)
		}
		reply(w, []map[string]string{{"title": "issue on page " + r.FormValue("page")}})
	})
	handle("POST /api/v3/repos/acme/site/issues", bearer, func(w http.ResponseWriter, _ *http.Request) {
		web.note("issue opened")
		reply(w, map[string]int{"number": 7})
	})
	handle("POST /api/graphql", bearer, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "mutation") {
			web.note("mutated")
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"data": {"viewer": {"login": "sam"}}}`)
	})
	return f
}

func reply(w http.ResponseWriter, v any) {
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	_ = json.NewEncoder(w).Encode(v)
}

// run runs a script among the repositories, on the server's side.
func (f *forge) run(t testing.TB, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = f.root
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// batch repeats the caller's credential in each action, as Gitea and GitLab do.
func (f *forge) batch(w http.ResponseWriter, r *http.Request) {
	var batch struct {
		Operation string           `json:"operation"`
		Objects   []map[string]any `json:"objects"`
	}
	_ = json.NewDecoder(r.Body).Decode(&batch)
	for _, object := range batch.Objects {
		object["actions"] = map[string]any{batch.Operation: map[string]any{
			"href":   fmt.Sprintf("https://%s/storage/%s", r.Host, object["oid"]),
			"header": map[string]string{"Authorization": r.Header.Get("Authorization")},
		}}
	}
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	reply(w, batch)
}

func (f *forge) object(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut {
		content, _ := io.ReadAll(r.Body)
		f.objects.Store(fmt.Sprintf("%x", sha256.Sum256(content)), content)
	} else if content, ok := f.objects.Load(r.PathValue("id")); ok {
		_, _ = w.Write(content.([]byte))
	} else {
		http.NotFound(w, r)
	}
}

// holdsNowhere checks that a secret is in no file below the folders, and not among the arguments or the
// variables of the processes.
func holdsNowhere(t testing.TB, secret string, pids []int, folders ...string) {
	t.Helper()
	encoded := base64.RawStdEncoding.EncodeToString([]byte("x-access-token:" + secret))
	holds := regexp.MustCompile(secret + "|" + regexp.QuoteMeta(encoded)).Match
	for _, folder := range folders {
		must(t, filepath.WalkDir(folder, func(path string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if content, _ := os.ReadFile(path); holds(content) {
					t.Errorf("%s holds the credential", path)
				}
			}
			return nil
		}))
	}
	for _, pid := range pids {
		for _, part := range []string{"environ", "cmdline"} {
			if content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, part)); holds(content) {
				t.Errorf("the %s of process %d holds the credential", part, pid)
			}
		}
	}
}
