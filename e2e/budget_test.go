package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"wardgate/conclave"
	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/store"
	"wardgate/internal/testkit/rig"
	"wardgate/shell"
)

// oneAgentsMost is the memory, in MiB, that the broker stays under whatever one agent sends.
const oneAgentsMost = 256

// many is how many callers a test of the budget has.
func many(usual int) int { return sized(usual, gate.MaxOpen-1) }

// flood sends n requests at once, and reads no answer until all have had their chance to start.
// It checks that another agent is served meanwhile, and returns how many got each status.
func (s system) flood(n int, path, body string, headers ...string) map[int]int {
	s.t.Helper()
	request := []byte(s.head(path, append(headers, fmt.Sprint("Content-Length: ", len(body)))...) + body)
	statuses, served := make(chan int, n), make(chan struct{})
	var callers sync.WaitGroup
	for range n {
		conn := s.dial("")
		callers.Go(func() {
			_, _ = conn.Write(request) // the status tells
			<-served
			status, _ := skim(conn)
			statuses <- status
			conn.Close()
		})
	}
	s.call("OTHER_KEY", "GET", "/history", "", 200, nil)
	close(served)
	callers.Wait()
	counts := map[int]int{}
	for range n {
		counts[<-statuses]++
	}
	return counts
}

// expectAll floods, and checks the status of every answer and that the budget has been given back.
func (s system) expectAll(status, n int, path, body string, headers ...string) {
	s.t.Helper()
	// At full size, the last callers may have waited too long.
	if got := s.flood(n, path, body, headers...); got[status] == 0 || got[status] < n && !full() {
		s.t.Errorf("POST %s %.60s: want %d times status %d, got %v", path, body, n, status, got)
	}
	must(s.t, rig.Await(func() bool {
		metrics := s.call("ADMIN_KEY", "GET", "/metrics", "", 200, nil)
		return strings.Contains(metrics, "budget_memory_bytes 0\n") && strings.Contains(metrics, "budget_disk_bytes 0\n")
	}))
	s.staysUnder(oneAgentsMost)
}

func TestHugeRefusedLinesLeaveSmallRecords(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	needTrees(t)
	s := start(t, strings.Replace(allowAll, "rules: [", "rules: [{match: {command: rm}, action: deny}, ", 1), "code")
	line, count := "rm "+strings.Repeat(",", 1_000_000), many(12)
	s.expectAll(403, count, execPath, rawLine(line))
	var reply struct{ History []audit.Record }
	s.call("AGENT_KEY", "GET", "/history?limit=300", "", 200, &reply)
	r := reply.History[0]
	if len(reply.History) != count || r.Line != line[:audit.MaxShortText]+"…" || r.LineBytes != len(line) ||
		r.LineDigest != fmt.Sprintf("%x", sha256.Sum256([]byte(line))) {
		t.Errorf("%d records; the last has %d of %d bytes, and the digest %s",
			len(reply.History), len(r.Line), r.LineBytes, r.LineDigest)
	}
	s.expectAll(400, 2, "/conclaves/code/run", `{"command": "none", "args": [""`+strings.Repeat(`,""`, 600_000)+"]}")
	if size := len(s.wardgate("audit", "export").expect(t, 0).stdout); size > (count+2)*3*audit.MaxShortText {
		t.Errorf("the log has %d bytes", size)
	}
	s.wardgate("audit", "verify").expect(t, 0)
}

func TestLinesThatRanAreListedWholeInLittleMemory(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	needTrees(t)
	s, count := start(t, allowAll, "code"), many(4)
	line := "true #" + strings.Repeat(",", 1_000_000)
	s.expectAll(200, count, execPath, rawLine(line))
	if got := strings.Count(s.cli("history", "--limit", "300").expect(t, 0).stdout, line); got != count {
		t.Errorf("the history has %d whole lines of %d", got, count)
	}
	s.call("ADMIN_KEY", "GET", "/ui/api/logs?limit=1000", "", 200, nil)
	s.expectAll(200, sized(3, 40), execPath, rawLine(fmt.Sprintf("true {2..%d}", shell.MaxWords)))
}

func TestLargeRepliesAreStreamed(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	needTrees(t)
	s := start(t, allowAll, "code")
	s.put("zeros", strings.Repeat("\x00", api.MaxBuffered))
	s.expectAll(200, sized(8, 64), "/conclaves/code/tools/file_read", `{"path": "zeros"}`)
	s.expectAll(200, many(8), "/mcp", execMessage("cat zeros"),
		"Content-Type: application/json", "Accept: application/json, text/event-stream")

	// The limit falls within a character.
	text := "ab" + strings.Repeat("€", api.MaxBuffered/3)
	s.put("text", text)
	var reply api.Reply
	s.call("AGENT_KEY", "POST", execPath, rawLine("cat text"), 200, &reply)
	if reply.Stdout != text[:len(text)-3] || reply.StdoutBase64 != nil || !reply.Truncated ||
		reply.Stderr != "wardgate: "+api.CutNotice+"\n" {
		t.Errorf("%d bytes, %d in base64, and %q", len(reply.Stdout), len(reply.StdoutBase64), reply.Stderr)
	}
}

func TestBodiesShareTheDisk(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	needTrees(t)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the caller counts the statuses
	}))
	defer upstream.Close()
	s := start(t, endpointConfig(upstream.URL, "timeout: 10m"))
	s.expectAll(200, many(12), "/api/things", strings.Repeat(",", 4<<20), "Content-Type: text/plain")

	// Each of these has begun a body of the largest size, and together they have the agent's share.
	var open []net.Conn
	const begun, share = 17 << 20, gate.MaxSpooled / api.MaxBody
	for range share {
		open = append(open, s.dial(s.head("/api/things", fmt.Sprint("Content-Length: ", api.MaxBody))))
		_, err := open[len(open)-1].Write(make([]byte, begun))
		must(t, err)
	}
	held := fmt.Sprintf("budget_disk_bytes %v\n", float64(share*api.MaxBody))
	must(t, rig.Await(func() bool { return strings.Contains(s.call("ADMIN_KEY", "GET", "/metrics", "", 200, nil), held) }))
	s.call("OTHER_KEY", "POST", "/api/things", strings.Repeat(",", begun), 200, nil)
	late := s.CLI("--max-time", "1", "--data-binary", "@body", "/api/things")
	must(t, s.Write("body", strings.Repeat(",", begun)))
	if got := s.launch(late)(); got.code == 0 {
		t.Errorf("a body got past the agent's share: %+v", got)
	}
	open[0].Close()
	s.call("AGENT_KEY", "POST", "/api/things", strings.Repeat(",", begun), 200, nil)
	s.staysUnder(oneAgentsMost)
}

func TestRequestsForApprovalShareTheStore(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	needTrees(t)
	s := start(t, asking, "code")
	ask, err := json.Marshal(map[string]any{"raw": "touch " + strings.Repeat(",", 1_000_000), "no_wait": true})
	must(t, err)
	if got := s.flood(sized(12, store.MaxPending), execPath, string(ask)); got[202] == 0 || got[429] == 0 {
		t.Errorf("want some to wait and the rest to be refused, got %v", got)
	}
	s.call("AGENT_KEY", "POST", execPath, `{"raw": "touch small", "no_wait": true}`, 202, nil)
	s.call("OTHER_KEY", "POST", execPath, string(ask), 202, nil)
	s.staysUnder(oneAgentsMost)
}

func TestUnfinishedHeadsHoldLittleMemory(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	needTrees(t)
	s := start(t, agents)
	var fields strings.Builder
	for i := 0; fields.Len() < 120<<10; i++ {
		fmt.Fprintf(&fields, "%x:\r\n", i)
	}
	head := "GET /history HTTP/1.1\r\nHost: broker\r\n" + fields.String()
	for range sized(200, 900) {
		_, _ = io.WriteString(s.dial(""), head) // the broker may have hung up
	}
	s.call("OTHER_KEY", "GET", "/history", "", 200, nil)
	must(t, rig.Await(func() bool { return descriptors(t, s.Broker.Pid) < 100 }))
	s.staysUnder(oneAgentsMost)
}

func TestTheLargestMailAndSSHOutputFit(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	needTrees(t)
	needServer(t, "sshd")
	needServer(t, "dovecot")
	s := prepare(t)
	addr, err := rig.FreeAddr()
	must(t, err)
	host, err := s.StartSSHD(addr)
	must(t, err)
	t.Cleanup(host.KillTree)
	mail := s.dovecot()
	text := strings.Repeat(strings.Repeat("word ", 15)+"\r\n", sized(3<<20, 31<<20)/77)
	must(t, mail.Deliver("INBOX", mailOf("Large", "\r\n"+text)))
	must(t, mail.Start(""))
	s.startTrusting(agents + fmt.Sprintf(`
endpoints:
  host:
    preset: ssh
    timeout: 5m
    auth: {credential_env: SSH_LOGIN}
    capabilities: {exec_commands: allow}
    ssh: {host: %s, port: %s, username: %s, known_host: '%s'}
  mail:
    preset: imap
    timeout: 5m
    upstream: imaps://%s
    auth: {credential_env: MAIL_LOGIN}
    capabilities: {read_inbox: allow}
`, host.Host, host.Port, host.User, host.KnownHost, mail.TLSAddr))
	s.expectAll(200, sized(2, 8), "/host/exec", `{"command": "head -c 10000000 /dev/zero | tee /dev/stderr"}`)
	var readers sync.WaitGroup
	for range sized(2, 8) {
		readers.Go(func() {
			var got mailMessage
			status, reply, err := s.Request("AGENT_KEY", "GET", "/mail/folders/INBOX/messages/1", "")
			if err != nil || json.Unmarshal([]byte(reply), &got) != nil || got.Text != text {
				t.Errorf("status %d, %v: %.200s", status, err, reply)
			}
		})
	}
	readers.Wait()
	s.staysUnder(oneAgentsMost)
}

func TestOneAgentsCommandsHoldUpNoOther(t *testing.T) {
	withoutRaceDetector(t)
	t.Parallel()
	needTrees(t)
	s, sleep := start(t, allowAll, "code"), newSleeper()
	for range conclave.MaxRunning {
		s.send(string(sleep))
	}
	must(t, rig.Await(func() bool { return len(sleep.running()) == conclave.MaxRunning }))
	if got := s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "echo mine"))().expect(t, 0, "mine"); got.stderr != "" {
		t.Errorf("the other agent was told %q", got.stderr)
	}
	s.cli("exec", "--timeout", "2s", "code", "touch ran").expect(t, api.ExitTimeout, "queued", "did not start")
	if s.exists("ran") {
		t.Error("the queued command ran")
	}
}
