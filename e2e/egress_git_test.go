package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/audit"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

const throughGateway = agents + `
endpoints:
  github:
    preset: github
    upstream: https://github.example.com/api/v3
    auth: {credential_env: FORGE_TOKEN}
    capabilities: {read_data: allow, create_issues: ask}
    rules:
      - {match: {operation: push, ref: refs/heads/agent/*}, action: allow}
      - {match: {operation: mutation}, action: ask}
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    approvals: {mode: workspace}
    egress: {allow: [github.example.com, packages.example.com], endpoints: [github], unlisted: deny}
approvals: {timeout: 30s}
`

// answering runs a line, and gives each of its requests for approval the next of the answers.
func (s system) answering(line string, answers ...string) (outcome, []admin.Approval) {
	s.t.Helper()
	wait := s.launch(s.CLI("exec", "code", line))
	var asked []admin.Approval
	for _, answer := range answers {
		asked = append(asked, s.pending())
		s.wardgate("approvals", answer, asked[len(asked)-1].ID).expect(s.t, 0)
	}
	return wait(), asked
}

func TestGitThroughTheGateway(t *testing.T) {
	if !inPrivateNetwork(t) {
		return
	}
	testkit.Need(t, "curl", "git", "git-lfs", "gh")
	s := prepare(t)
	web := s.serveInternet()
	token := s.Key("FORGE_TOKEN")
	forge := s.serveForge(web, "github.example.com", token)
	s.startOnline(throughGateway, ", GH_HOST: github.example.com")
	tip := func(branch string) string {
		return forge.run(t, "git -C acme/site.git rev-parse -q --verify "+branch+" || true")
	}

	// The credential is added, and is masked where the server repeats it. Other hosts are trusted as before.
	user := s.line(`curl -sS -H "Authorization: token $GH_TOKEN" https://github.example.com/api/v3/user; echo $FORGE_TOKEN`).
		expect(t, 0, `"login":"sam"`, "wardgate-placeholder", "redacted")
	s.line("curl -sS https://packages.example.com/hello").expect(t, 0, "hello from")
	s.line("curl -fs https://github.example.com/refused").fails(t, "lies outside")
	s.line("curl -fs -X DELETE https://github.example.com/api/v3/repos/acme/refused").fails(t, "github.example.com", "delete_repos")
	s.line("curl -fs -H 'Host: cdn.example.com' https://github.example.com/api/v3/refused").fails(t, `Host, "cdn.example.com"`)
	s.line("curl -fs --connect-to ::github.example.com: https://cdn.example.com/api/v3/refused").fails(t, "the TLS name")

	s.line("gh api user --jq .login").expect(t, 0, "sam")
	s.line("gh api --paginate repos/acme/site/issues").expect(t, 0, "issue on page 2")
	s.line("gh api graphql -f query='query { viewer { login } }'").expect(t, 0, "sam")
	got, asked := s.answering("gh api graphql -f query='mutation { addStar(input: {}) { id } }'", "deny")
	if got.fails(t, "denied by the approver"); asked[0].View.Operation != "graphql mutation" || web.saw("mutated") > 0 {
		t.Errorf("the approver saw %+v", asked[0].View)
	}
	got, _ = s.answering("gh api repos/acme/site/issues -f title=Hello", "approve")
	got.expect(t, 0, `"number":7`)

	s.line("git clone -q https://github.example.com/acme/site.git && cat site/README").expect(t, 0, "first")
	forge.run(t, "cd seed && echo second >> README && git -c user.name=T -c user.email=t@example.com commit -qam second && "+
		"git push -q ../acme/site.git main")
	s.line("cd site && git pull -q && cat README").expect(t, 0, "second")

	// A push asks, whichever program sends it. This one is past the size from which git probes and sends chunks.
	noise := make([]byte, 3<<20)
	_, _ = rand.Read(noise)
	s.put("site/noise", string(noise))
	s.put("release.sh", "cd site && git push -q origin main main:refs/tags/v1\n")
	s.line("cd site && git add . && git commit -qm third").expect(t, 0)
	before, after := tip("main"), strings.TrimSpace(s.line("git -C site rev-parse HEAD").stdout)
	got, _ = s.answering("sh release.sh", "deny")
	if got.fails(t, "denied by the approver"); tip("main") != before {
		t.Fatal("a push that was denied moved main")
	}
	got, asked = s.answering("sh release.sh", "approve")
	got.expect(t, 0)
	shown := asked[0].View.String()
	if !strings.Contains(shown, "move refs/heads/main from "+before+" to "+after) ||
		!strings.Contains(shown, "create refs/tags/v1") || !strings.Contains(shown, "release.sh") || tip("main") != after {
		t.Errorf("main is at %s, and the approver saw\n%s", tip("main"), shown)
	}
	push := s.ended(func(r audit.Record) bool { return r.Operation == "push" && r.Status == 200 })
	if push.Parent == "" || len(push.Args) != 2 || push.InputBytes < int64(len(noise)) {
		t.Errorf("the push's record is %+v", push)
	}
	s.line("git -C site push -q origin main:agent/work").expect(t, 0)
	got, _ = s.answering("git -C site push -q origin main:agent/more :refs/tags/v1", "deny")
	got.fails(t)

	// LFS asks once for all its objects. Nothing in a transfer is rewritten, not even what looks like a key.
	s.put("site/a.bin", "ghp_"+hex.EncodeToString(noise[:18])+"\n")
	s.put("site/b.bin", string(noise[:100_000]))
	s.line("git lfs install && cd site && git lfs track '*.bin' && git config --global lfs.transfer.batchSize 1 && "+
		"git add . && git commit -qm large").expect(t, 0)
	got, _ = s.answering("git -C site push -q origin main:agent/large", "approve")
	got.expect(t, 0)
	s.line("git clone -q -b agent/large https://github.example.com/acme/site.git copy").expect(t, 0)
	for _, name := range []string{"a.bin", "b.bin", "noise"} {
		if s.get("copy/"+name) != s.get("site/"+name) {
			t.Errorf("%s has changed on its way", name)
		}
	}

	traced := s.line("GIT_TRACE=1 GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 GIT_CURL_VERBOSE=1 git -C copy lfs fetch --refetch 2>&1; sh -c env")
	s.put("outputs", user.stdout+traced.stdout)
	pids := []int{s.Daemon.Pid}
	for _, below := range rig.Descendants(s.Daemon.Pid) {
		pids = append(pids, below.Pid)
	}
	holdsNowhere(t, token, pids, s.Workspace, filepath.Join(s.Dir, "code-state"))
	if web.saw("/refused") > 0 {
		t.Errorf("something got out: %q", web.hits)
	}
}

func TestGitOverSSH(t *testing.T) {
	if !inPrivateNetwork(t) {
		return
	}
	testkit.Need(t, "git", "ssh", "ssh-keygen")
	if _, err := rig.FindServer("sshd"); err != nil {
		testkit.Skip(t, err.Error())
	}
	s := prepare(t)
	forge := s.serveForge(s.serveInternet(), "git.example.com", "")
	sshd, err := s.StartSSHD("203.0.113.11:22")
	must(t, err)
	s.startOnline(strings.Replace(byHost, "allow: [", `allow: ["git.example.com:22", `, 1)+"      unlisted: deny\n", "")
	s.put("key", s.Keys["SSH_LOGIN"])
	s.line("mkdir ~/.ssh && install -m 600 key ~/.ssh/id_ed25519").expect(t, 0)

	login := sshd.User + "@git.example.com"
	s.line("git clone -q "+login+":"+forge.root+"/acme/site.git && cat site/README").expect(t, 0, "first")
	s.line(`cd site && git commit -q --allow-empty -m pushed && GIT_SSH_COMMAND="ssh -o BatchMode=yes" git push -q`).expect(t, 0)
	if subject := forge.run(t, "git -C acme/site.git log -1 --format=%s"); subject != "pushed" {
		t.Errorf("the server has %q", subject)
	}
	s.line("ssh "+login+" echo direct").expect(t, 0, "direct")
	s.line("git clone -q ssh://api.example.com/refused").fails(t, "api.example.com:22: the host is not in egress.allow")
}

func TestDevWithGitHub(t *testing.T) {
	if !inPrivateNetwork(t) {
		return
	}
	testkit.Need(t, "git", "gh")
	s := prepare(t)
	web := s.serveInternet()
	token := s.Key("FORGE_TOKEN")
	s.serveForge(web, "github.example.com", token)
	t.Setenv("XDG_STATE_HOME", filepath.Join(s.Dir, "state"))
	t.Setenv("SSL_CERT_FILE", filepath.Join(s.Dir, "ca.pem"))
	t.Setenv("GH_HOST", "github.example.com")
	t.Setenv("GH_ENTERPRISE_TOKEN", "")
	t.Setenv("GITHUB_ENTERPRISE_TOKEN", "")
	s.wardgate("dev", "--github", s.Workspace).expect(t, 1, "needs a token in GH_ENTERPRISE_TOKEN")

	cmd := s.Command("wardgate", "dev", "--github", "--listen", s.Addr, s.Workspace)
	cmd.Env = append(os.Environ(), "GH_ENTERPRISE_TOKEN="+token)
	dev, err := s.Start("dev", cmd)
	must(t, err)
	must(t, dev.AwaitLog("Agent key"))
	log, err := os.ReadFile(dev.LogFile)
	must(t, err)
	for variable, label := range map[string]string{"AGENT_KEY": "Agent key", "ADMIN_KEY": "Admin key"} {
		_, rest, _ := strings.Cut(string(log), label)
		s.Keys[variable] = strings.Fields(rest)[0]
	}
	must(t, dev.Await(func() bool { return s.Connected("code") }))

	s.line("gh api user --jq .login && gh api graphql -f query='{ viewer { login } }'").expect(t, 0, "sam\n{")
	s.line("git clone -q git@github.example.com:acme/site.git").expect(t, 0)
	for _, line := range []string{"git -C site push -q origin main:other", "gh api repos/acme/site/issues -f title=Hello"} {
		got, _ := s.answering(line, "approve")
		got.expect(t, 0)
	}
	var pids []int
	for _, below := range rig.Descendants(dev.Pid) {
		pids = append(pids, below.Pid)
	}
	s.line("sh -c 'cat /proc/*/environ > environs 2> /dev/null; env'").expect(t, 0)
	holdsNowhere(t, token, pids, s.Workspace, filepath.Join(s.Dir, "state"))
}

func TestTransfersHaveAnIdleTimeout(t *testing.T) {
	if !slow() {
		t.Skip("waits out a timeout; set WARDGATE_TEST_FULL=1")
	}
	if !inPrivateNetwork(t) {
		return
	}
	testkit.Need(t, "curl")
	s := prepare(t)
	web := s.serveInternet()
	token := s.Key("FORGE_TOKEN")
	web.HandleFunc("/{repository}/info/refs", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		switch r.PathValue("repository") {
		case "slow":
			for range 25 {
				_, _ = io.WriteString(w, ".")
				w.(http.Flusher).Flush()
				time.Sleep(100 * time.Millisecond)
			}
		case "stalled":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "careless":
			_, _ = io.WriteString(w, "your token is "+token)
		}
	})
	web.HandleFunc("/large/git-receive-pack", func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "got ", size)
	})
	s.startOnline(strings.Replace(throughGateway, "    preset:", "    timeout: 2s\n    preset:", 1), "")
	fetch := func(repository string) outcome {
		return s.line("curl -sS https://github.example.com/" + repository + "/info/refs?service=git-upload-pack")
	}
	fetch("slow").expect(t, 0, strings.Repeat(".", 25))
	fetch("stalled").fails(t, "longer than the endpoint's limit")
	careless := fetch("careless")
	if careless.fails(t, "broker's own secrets"); strings.Contains(careless.stdout, token) {
		t.Error("the credential came back")
	}

	// A push may be larger than any body that is spooled. One that the agent sends to the broker itself asks too.
	push := func(ref string) string {
		command := strings.Repeat("1", 40) + " " + strings.Repeat("2", 40) + " " + ref
		return fmt.Sprintf("%04x%s0000", len(command)+4, command)
	}
	s.put("agent.pack", push("refs/heads/agent/a"))
	s.put("large.sh", "(cat agent.pack; head -c 120000000 /dev/zero) | curl -sS -X POST -T - https://github.example.com/large/git-receive-pack")
	s.line("sh large.sh").expect(t, 0, "got 120000")
	s.reload(strings.Replace(throughGateway, "rules:\n", "rules:\n      - {action: allow}\n", 1), "reloaded the config")
	wait := s.launchWaiting(s.CLI("-d", push("refs/heads/main"), "/github/large/git-receive-pack"))
	if refs := s.pending().View.Refs; len(refs) != 1 || refs[0].Name != "refs/heads/main" {
		t.Errorf("the approver sees %v", refs)
	}
	s.wardgate("approvals", "deny", s.pending().ID).expect(t, 0)
	wait().fails(t, "403")
}
