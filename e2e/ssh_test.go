package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"wardgate/internal/testkit/rig"
)

func TestSSH(t *testing.T) {
	t.Parallel()
	needServer(t, "sshd")
	s := prepare(t)
	addr, err := rig.FreeAddr()
	must(t, err)
	server, err := s.StartSSHD(addr)
	must(t, err)
	t.Cleanup(server.KillTree)
	near, cut := cable(t, addr)
	_, nearPort, _ := strings.Cut(near, ":")
	otherKey, err := os.ReadFile(filepath.Join(s.Dir, "other-key.pub"))
	must(t, err)
	must(t, s.Write("known_hosts", server.KnownHost+"\n"))
	must(t, s.Write("other_hosts", "elsewhere.example.com "+string(otherKey)))
	endpoint := func(name, port, trust, action string) string {
		return fmt.Sprintf("  %s:\n    preset: ssh\n    auth: {credential_env: SSH_LOGIN}\n    capabilities: {exec_commands: %s}\n"+
			"    ssh: {host: %s, port: %s, username: %s, %s}\n", name, action, server.Host, port, server.User, trust)
	}
	must(t, s.Configure(agents+"endpoints:\n"+
		endpoint("host", nearPort, "known_host: '"+server.KnownHost+"'", "allow")+
		endpoint("asking", server.Port, "known_hosts_file: known_hosts", "ask")+
		endpoint("stranger", server.Port, "known_hosts_file: other_hosts", "allow")+
		endpoint("changed", server.Port, "known_host: 'host ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI"+strings.Repeat("A", 43)+"'", "allow")))
	must(t, s.StartBroker())
	run := func(command, cwd string) string {
		body, err := json.Marshal(map[string]string{"command": command, "cwd": cwd})
		must(t, err)
		return string(body)
	}

	s.replies("POST /host/exec", run("echo out; echo err >&2; exit 3", ""), 200, `{"exit_code":3,"stdout":"out\n","stderr":"err\n"}`)
	odd := filepath.Join(s.Workspace, "it's $HOME")
	must(t, os.Mkdir(odd, 0o755))
	s.replies("POST /host/exec", run("pwd", odd), 200, odd)
	s.replies("POST /host/exec", run("true; echo ran", "/no/such/folder"), 200, `"stdout":""`, "/no/such/folder")
	s.replies("POST /host/exec", run(`printf 'a\377'`, ""), 200, `"stdout_base64":"Yf8="`)
	s.replies("POST /host/exec", run("yes | head -c 11000000", ""), 200, `"truncated":true`)
	s.replies("POST /host/exec", `{"cwd": "/"}`, 400, "command is required")
	s.replies("POST /stranger/exec", run("true", ""), 502, "does not trust")
	s.replies("POST /changed/exec", run("true", ""), 502, "does not trust")

	s.put("token", "first\n"+token)
	reply := s.replies("POST /host/exec", run("cat token >&2; tail -n +3 ../key", s.Workspace), 200, "first", "REDACTED")
	if strings.Contains(reply, token) || strings.Contains(reply, strings.Fields(s.Keys["SSH_LOGIN"])[6]) {
		t.Errorf("a secret came through: %s", reply)
	}

	wait := s.launchWaiting(s.CLI("--json", `{"command": "echo 1", "Command": "touch \u0061pproved", "cwd": "`+s.Workspace+`"}`, "/asking/exec"))
	asked := s.pending()
	if asked.ContentType != "ssh-exec" || !strings.HasSuffix(asked.Body, "; touch approved") || s.exists("approved") {
		t.Errorf("the approver sees %+v", asked)
	}
	s.wardgate("approvals", "approve", asked.ID).expect(t, 0)
	wait().expect(t, 0, `"exit_code":0`)
	s.wardgate("audit", "list", "--search", "touch approved").expect(t, 0, "asking")

	t.Log("a caller who leaves ends the command")
	linger := "exec sleep 120"
	if os.Geteuid() == 0 {
		linger = "while echo; do sleep 0.1; done" // sshd may pass no signal to root's session
	}
	caller := s.CLI("--json", run("echo $$ > pid.new; mv pid.new pid; "+linger, s.Workspace), "/host/exec")
	wait = s.launch(caller)
	must(t, rig.Await(func() bool { return s.exists("pid") }))
	pid, err := strconv.Atoi(strings.TrimSpace(s.get("pid")))
	must(t, err)
	running := rig.Descendants(server.Pid)
	command := running[slices.IndexFunc(running, func(p rig.Proc) bool { return p.Pid == pid })]
	must(t, caller.Process.Kill())
	wait()
	must(t, rig.Await(command.Gone))
	s.replies("POST /host/exec", `{"command": "sleep 1", "timeout": 0.2}`, 504, "200ms")

	t.Log("a dropped connection is replaced, and a command that it broke off does not run again")
	s.replies("POST /host/exec", run("true", ""), 200)
	cut()
	wait = s.launch(s.CLI("--json", run("echo ran >> count; while echo; do sleep 0.1; done", s.Workspace), "/host/exec"))
	must(t, rig.Await(func() bool { return s.exists("count") && s.get("count") != "" }))
	cut()
	wait().expect(t, 1, "may have run")
	if got := s.get("count"); got != "ran\n" {
		t.Errorf("the command left %q", got)
	}
}
