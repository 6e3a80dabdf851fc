package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"gopkg.in/yaml.v3"

	"wardgate/internal/testkit"
)

func example(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../examples", name))
	must(t, err)
	return string(data)
}

// localize moves an example's addresses and folders into the rig, and changes nothing else.
func localize(config string) string {
	for pattern, local := range map[string]string{
		`(127\.0\.0\.1|0\.0\.0\.0|wardgate):8080`: "$ADDR",
		`/srv/\w+|/workspace`:                     "$WORKSPACE",
		`/var/lib/`:                               "$DIR/",
	} {
		config = regexp.MustCompile(pattern).ReplaceAllLiteralString(config, local)
	}
	return config
}

// serveExample starts a broker, and gives the agent its config.
func serveExample(t *testing.T, broker, cli string) system {
	t.Helper()
	s := prepare(t)
	s.Keys["ADMIN_KEY"] = s.Key("WARDGATE_ADMIN_KEY")
	must(t, errors.Join(s.Configure(localize(broker)), s.Write("cli.yaml", localize(cli))))
	if check := s.wardgate("check").expect(t, 0); strings.Contains(check.stdout+check.stderr, "warning") {
		t.Errorf("wardgate check warns:\n%s%s", check.stdout, check.stderr)
	}
	must(t, s.StartBroker())
	return s
}

// join starts a daemon with that config, and with only these of the rig's keys.
func (s system) join(name, config string, variables ...string) {
	s.t.Helper()
	must(s.t, s.Write("conclave.yaml", localize(config)))
	cmd := s.Command("conclave", "-config", "conclave.yaml")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "XDG_STATE_HOME=" + s.Dir}
	for _, variable := range variables {
		cmd.Env = append(cmd.Env, variable+"="+s.Keys[variable])
	}
	daemon, err := s.Start(name, cmd)
	must(s.t, err)
	must(s.t, daemon.Await(func() bool { return s.Connected(name) }))
}

func startExample(t *testing.T, folder, conclave string) system {
	t.Helper()
	s := serveExample(t, example(t, folder+"/config.yaml"), example(t, "cli.yaml"))
	s.join(conclave, example(t, folder+"/conclave.yaml"), strings.ToUpper(conclave)+"_KEY")
	return s
}

// approved runs wardgate-cli, which must wait, and approves what it asks for.
func (s system) approved(args ...string) outcome {
	s.t.Helper()
	wait := s.launchWaiting(s.CLI(args...))
	s.wardgate("approvals", "approve", s.pending().ID).expect(s.t, 0)
	return wait()
}

func TestNotesExample(t *testing.T) {
	s := startExample(t, "notes", "vault")
	must(t, errors.Join(os.Mkdir(filepath.Join(s.Workspace, "archive"), 0o755), os.Mkdir(filepath.Join(s.Workspace, "journal"), 0o755)))
	s.put("plan.md", "# Plan\nTODO paint\n")
	s.put("journal/monday.md", "rain\n")

	s.cli("run", "vault", "search", "*.md").expect(t, 0, "plan.md", "journal/monday.md")
	s.cli("run", "vault", "grep", "TODO").expect(t, 0, "plan.md:2:TODO paint")
	s.cli("run", "vault", "list").expect(t, 0, "journal/")
	s.cli("run", "vault", "jot", "- call Ann; $(date)").expect(t, 0)
	s.cli("run", "vault", "read", "inbox.md").expect(t, 0, "- call Ann; $(date)\n")
	s.approved("run", "vault", "archive", "plan.md").expect(t, 0)
	s.cli("run", "vault", "outline", "archive/plan.md").expect(t, 0, "1:# Plan")

	s.cli("run", "vault", "archive", "journal/monday.md").expect(t, 126, "The journal stays")
	s.cli("run", "vault", "read", "../config.yaml").expect(t, 126)
	s.cli("exec", "vault", "ls").expect(t, 126)
	s.cli("read", "vault", "inbox.md").expect(t, 126)
}

func TestCodingExample(t *testing.T) {
	testkit.Need(t, "git")
	testkit.Need(t, "make")
	s := startExample(t, "coding", "code")
	s.write("Makefile", "out:\n\techo built > out\n")().expect(t, 0)
	s.cli("exec", "code", `git init -q . && git init -q --bare remote.git && printf '[user]\nname = A\nemail = a@example.com\n' >> ~/.gitconfig`).expect(t, 0)
	s.cli("exec", "code", "make && git add out && git commit -qm Build && git log --oneline").expect(t, 0, "Build")

	s.approved("exec", "code", "git push remote.git HEAD:refs/heads/fix").expect(t, 0, "new branch")
	s.cli("exec", "code", "git push -f remote.git HEAD:fix").expect(t, 126, "Push a new branch")
	s.askFor("rm -r remote.git")
}

func TestExploreExample(t *testing.T) {
	s := startExample(t, "explore", "source")
	s.put("main.go", "package main\n")
	s.cli("exec", "source", "grep -rn package . | head -1").expect(t, 0, "main.go:1:package main")
	s.cli("read", "source", "main.go").expect(t, 0, "package main")
	s.cli("ls", "source", ".").expect(t, 0, "main.go")
	for _, line := range []string{"touch new", "sed -i s/main/x/ main.go", "cat main.go > new"} {
		s.cli("exec", "source", line).expect(t, 126)
	}
	s.cli("write", "source", "new").expect(t, 126)

	// The daemon's own config holds when the broker allows everything.
	s.reload(localize(example(t, "explore/config.yaml"))+"    approvals: {mode: auto-all}\n", "reloaded")
	s.cli("exec", "source", "touch new").expect(t, 1, "write_roots")
	if s.exists("new") || s.get("main.go") != "package main\n" {
		t.Error("the workspace was changed")
	}
}

func TestGatewayExample(t *testing.T) {
	var credential atomic.Value
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credential.Store(r.Header.Get("Authorization") + r.Header.Get("X-Api-Key"))
		fmt.Fprintf(w, "%s %s paid by 4111 1111 1111 1111", r.Method, r.URL.Path)
	}))
	defer api.Close()
	config := regexp.MustCompile(`https://[^/\s]+`).ReplaceAllString(example(t, "gateway/config.yaml"), api.URL)
	if strings.Count(config, "upstream: "+api.URL) != strings.Count(config, "auth:") {
		t.Fatal("an endpoint has no upstream to replace, and would call the real API")
	}
	s := serveExample(t, config, example(t, "cli.yaml"))
	sent := func(want string) {
		t.Helper()
		if got := credential.Swap(""); got != want {
			t.Errorf("the upstream got the credential %q, want %q", got, want)
		}
	}

	s.cli("/github/repos/a/b/issues").expect(t, 0, "GET /repos/a/b/issues")
	sent("Bearer " + s.Keys["GITHUB_TOKEN"])
	s.approved("--json", `{"title":"Bug"}`, "/github/repos/a/b/issues").expect(t, 0, "POST /repos/a/b/issues")
	s.cli("/billing/invoices/7").expect(t, 0, "GET /v2/invoices/7 paid by [SENSITIVE DATA REDACTED]")
	s.approved("-X", "POST", "/billing/invoices/7/send").expect(t, 0, "POST /v2/invoices/7/send")
	sent(s.Keys["BILLING_KEY"])

	s.call("AGENT_KEY", "DELETE", "/github/repos/a/b", "", 403, nil)
	s.call("AGENT_KEY", "GET", "/billing/customers", "", 403, nil)
	sent("")
}

// container is what an example gives to one of the three images.
type container struct {
	config    string
	variables map[string]bool
}

// runContainers runs the programs with the containers' configs, by name, though in no container.
func runContainers(t *testing.T, containers map[string]container) {
	for name, c := range containers {
		named := regexp.MustCompile(`key_env: (\w+)`).FindAllStringSubmatch(c.config, -1)
		for _, match := range named {
			if !c.variables[match[1]] {
				t.Errorf("%s is not given %s", name, match[1])
			}
		}
		if len(c.variables) != len(named) {
			t.Errorf("%s is given %v, and needs %d keys", name, c.variables, len(named))
		}
	}
	t.Setenv("TMPDIR", "/var/tmp") // under isolation container, the daemon refuses a workspace below /tmp
	s := serveExample(t, containers["wardgate"].config, containers["agent"].config)
	s.join("code", containers["conclave"].config, "CODE_KEY")
	s.approved("exec", "code", "touch hello").expect(t, 0)
	s.cli("exec", "code", "ls").expect(t, 0, "hello")
	s.cli("exec", "code", "echo $TMPDIR.").expect(t, 0, "/tmp.")

	s.wardgate("health").expect(t, 0, "ok, up")
	s.Broker.Kill()
	s.wardgate("health").expect(t, 1, "cannot reach the broker")
}

func TestComposeExample(t *testing.T) {
	var file struct {
		Services map[string]struct {
			Environment            map[string]string
			Volumes, Networks, DNS []string
		}
		Networks map[string]struct{ Internal bool }
	}
	must(t, yaml.Unmarshal([]byte(example(t, "compose/compose.yaml")), &file))
	containers, members := map[string]container{}, map[string]int{}
	for name, service := range file.Services {
		config, mount, _ := strings.Cut(service.Volumes[0], ":")
		if !strings.HasSuffix(mount, "/config.yaml:ro") {
			t.Errorf("%s has its config at %s", name, mount)
		}
		containers[name] = container{example(t, "compose/"+config), map[string]bool{}}
		for variable := range service.Environment {
			containers[name].variables[variable] = true
		}
		for _, network := range service.Networks {
			members[network]++
		}
	}
	for _, name := range []string{"agent", "conclave"} {
		service := file.Services[name]
		for _, network := range service.Networks {
			if !file.Networks[network].Internal || members[network] != 2 || fmt.Sprint(service.DNS) != "[127.0.0.1]" {
				t.Errorf("the %s reaches more than the broker on the network %s", name, network)
			}
		}
	}
	runContainers(t, containers)
}

func TestKubernetesExample(t *testing.T) {
	if strings.Contains(example(t, "kubernetes/network.yaml"), "port: 53") {
		t.Error("the pods reach a resolver")
	}
	containers := map[string]container{}
	for _, file := range []string{"broker", "conclave", "agent"} {
		manifests := yaml.NewDecoder(strings.NewReader(example(t, "kubernetes/"+file+".yaml")))
		var merged struct { // the ConfigMap and the workload, whose fields differ
			Metadata struct{ Name string }
			Data     map[string]string
			Spec     struct {
				Template struct {
					Spec struct {
						Containers []struct{ Env []struct{ Name string } }
					}
				}
			}
		}
		for err := manifests.Decode(&merged); !errors.Is(err, io.EOF); err = manifests.Decode(&merged) {
			must(t, err)
		}
		c := container{merged.Data["config.yaml"], map[string]bool{}}
		for _, variable := range merged.Spec.Template.Spec.Containers[0].Env {
			c.variables[variable.Name] = true
		}
		containers[merged.Metadata.Name] = c
	}
	runContainers(t, containers)
}
