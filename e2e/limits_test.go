package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"wardgate/conclave"
	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/store"
	"wardgate/internal/testkit/rig"
	"wardgate/shell"
)

// staysUnder checks the most memory that the broker has had.
func (s system) staysUnder(mebibytes int64) {
	s.t.Helper()
	peak, err := rig.PeakMemory(s.Broker.Pid)
	must(s.t, err)
	s.t.Logf("the broker's peak memory: %d MiB", peak>>20)
	if peak>>20 > mebibytes {
		s.t.Errorf("that is more than %d MiB", mebibytes)
	}
}

// dial opens a connection to the broker, and sends text on it.
func (s system) dial(text string) *net.TCPConn {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Addr)
	must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	must(s.t, conn.SetDeadline(time.Now().Add(hang)))
	_, err = io.WriteString(conn, text)
	must(s.t, err)
	return conn.(*net.TCPConn)
}

// head is the start of a request of the agent's, up to the end of those headers.
func (s system) head(path string, headers ...string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: broker\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n", path, s.Keys["AGENT_KEY"], strings.Join(headers, "\r\n"))
}

// send asks for a line to run, and reads nothing of the answer.
func (s system) send(line string, headers ...string) *net.TCPConn {
	body := rawLine(line)
	return s.dial(s.head(execPath, append(headers, fmt.Sprint("Content-Length: ", len(body)))...) + body)
}

const execPath = "/conclaves/code/exec"

func rawLine(line string) string {
	body, _ := json.Marshal(map[string]string{"raw": line})
	return string(body)
}

func answer(t testing.TB, conn net.Conn) (status int, body string) {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Error(err)
	}
	return resp.StatusCode, string(data)
}

func TestLimitsOfALine(t *testing.T) {
	withoutRaceDetector(t)
	needTrees(t)
	s := start(t, allowAll, "code")
	for name, c := range map[string]struct {
		line        func(n int) string
		limit, over int
	}{
		"bytes":    {func(n int) string { return "true #" + strings.Repeat("a", n-6) }, shell.MaxLineBytes, api.MaxJSONBody - 100},
		"segments": {func(n int) string { return strings.Repeat("X=1;", n) }, shell.MaxSegments, 250_000},
		"nesting":  {func(n int) string { return strings.Repeat("{ ", n) + "true;" + strings.Repeat(" }", n) }, shell.MaxNesting, 250_000},
		"words":    {func(n int) string { return "true" + strings.Repeat(" a", n-1) }, shell.MaxWords, 500_000},
		"braces":   {func(n int) string { return fmt.Sprintf("true {2..%d}", n) }, shell.MaxWords, 1 << 40},
	} {
		t.Run(name, func(t *testing.T) {
			s := system{s.Rig, t}
			if reply := s.call("AGENT_KEY", "POST", execPath, rawLine(c.line(c.limit)), 200, nil); !strings.Contains(reply, `"exit_code":0`) {
				t.Errorf("at the limit: %.500s", reply)
			}
			for _, n := range []int{c.limit + 1, c.over} {
				if reply := s.call("AGENT_KEY", "POST", execPath, rawLine(c.line(n)), 403, nil); !strings.Contains(reply, "limit") {
					t.Errorf("at %d: %.500s", n, reply)
				}
			}
		})
	}
	s.staysUnder(256)
}

func TestLimitsOfABody(t *testing.T) {
	withoutRaceDetector(t)
	needTrees(t)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	}))
	defer upstream.Close()
	s := start(t, endpointConfig(upstream.URL, "timeout: 10m")+strings.TrimPrefix(allowAll, agents), "code")
	line := rawLine("true")
	s.call("AGENT_KEY", "POST", execPath, line+strings.Repeat(" ", api.MaxJSONBody-len(line)), 200, nil)
	conn := s.dial(s.head("/api/things", fmt.Sprint("Content-Length: ", api.MaxBody)))
	_, err := io.Copy(conn, random(api.MaxBody))
	must(t, err)
	if status, body := answer(t, conn); body != fmt.Sprint(api.MaxBody) {
		t.Errorf("a body at the limit: %d %s", status, body)
	}

	// This client reads nothing until it has sent all.
	for _, path := range []string{execPath, "/api/admin/things"} {
		const size = 7 * api.MaxJSONBody
		if _, body := answer(t, s.dial(s.head(path, fmt.Sprint("Content-Length: ", size))+strings.Repeat(" ", size))); !strings.Contains(body, "refused") {
			t.Errorf("%s: %s", path, body)
		}
	}

	const huge = 1 << 40
	for _, path := range []string{execPath, "/api/things"} {
		announced := s.dial(s.head(path, fmt.Sprint("Content-Length: ", huge)))
		endless := s.dial(s.head(path, "Transfer-Encoding: chunked") + fmt.Sprintf("%x\r\n", huge))
		go io.Copy(endless, random(huge)) //nolint:errcheck // it ends when the broker hangs up
		unsent := s.dial(s.head(path, fmt.Sprint("Content-Length: ", huge), "Expect: 100-continue"))
		for _, conn := range []net.Conn{announced, endless, unsent} {
			if status, body := answer(t, conn); status != http.StatusRequestEntityTooLarge || !strings.Contains(body, "limit") {
				t.Errorf("%s: %d %s", path, status, body)
			}
		}
	}
	endless := s.dial("GET /health HTTP/1.1\r\nLong: ")
	go io.Copy(endless, strings.NewReader(strings.Repeat("a", 10<<20))) //nolint:errcheck // likewise
	if status, _ := bufio.NewReader(endless).ReadString('\n'); !strings.Contains(status, "431") {
		t.Errorf("an endless header: %s", status)
	}

	sparse, err := os.Create(filepath.Join(s.Dir, "sparse"))
	must(t, err)
	defer sparse.Close()
	must(t, sparse.Truncate(api.MaxInput+1))
	for _, args := range [][]string{{"exec", "-i", "code", "wc -c"}, {"write", "code", "file"}} {
		cmd := s.CLI(args...)
		_, err = sparse.Seek(0, io.SeekStart) // the last run has read the start
		must(t, err)
		cmd.Stdin = sparse
		s.launch(cmd)().expect(t, 126, fmt.Sprint(api.MaxInput))
	}
	s.staysUnder(api.MaxBody >> 20) // it never held a whole body
}

func TestLimitOfPendingApprovals(t *testing.T) {
	s := start(t, asking, "code")
	const ask = `{"raw": "touch made", "no_wait": true}`
	for range store.MaxPending {
		s.call("AGENT_KEY", "POST", execPath, ask, 202, nil)
	}
	s.cli("exec", "code", "touch made").expect(t, 126, fmt.Sprint(store.MaxPending, " requests waiting"))
	s.call("OTHER_KEY", "POST", execPath, ask, 202, nil)
	s.wardgate("approvals", "deny", s.allPending()[0].ID).expect(t, 0)
	s.call("AGENT_KEY", "POST", execPath, ask, 202, nil)
}

func TestLimitsOfRunningAndOpenActions(t *testing.T) {
	withoutRaceDetector(t)
	needTrees(t)
	s, sleep := start(t, allowAll, "code"), newSleeper()
	var open []net.Conn
	for range conclave.MaxRunning {
		open = append(open, s.send(string(sleep)))
	}
	must(t, rig.Await(func() bool { return len(sleep.running()) == conclave.MaxRunning }))
	for len(open) < gate.MaxOpen {
		open = append(open, s.send("echo waited"))
	}
	must(t, rig.Await(func() bool { return s.metric("wardgate_actions_running") == gate.MaxOpen }))

	s.cli("exec", "code", "ls").expect(t, 126, fmt.Sprint(gate.MaxOpen, " requests open"))
	for range 4 * gate.MaxOpen {
		s.call("AGENT_KEY", "POST", execPath, rawLine("ls"), 429, nil)
	}
	s.launch(s.CLIAs("OTHER_KEY", "check", "code", "ls"))().expect(t, 0)
	if waiting := s.metric("wardgate_actions_running"); waiting != gate.MaxOpen {
		t.Errorf("%d actions ran past the daemon's limit", gate.MaxOpen-waiting)
	}

	open[0].Close()
	for _, conn := range open[conclave.MaxRunning:] {
		if status, body := answer(t, conn); !strings.Contains(body, `"stdout":"waited\n"`) {
			t.Fatalf("an action that had to wait: %d %s", status, body)
		}
	}
	s.cli("exec", "code", "ls").expect(t, 0)
	s.staysUnder(oneAgentsMost / 2)
}

// Each caller asks for more output than any buffer holds, and none reads until all have asked.
func TestStalledReadersHoldLittleMemory(t *testing.T) {
	withoutRaceDetector(t)
	needTrees(t)
	streamed := api.StreamHeader + ": " + api.StreamFormat
	for name, c := range map[string]struct{ settings, header string }{
		"streamed": {"", streamed},
		"buffered": {"", "Accept: application/json"},
		"blocked":  {"    filter: {action: block}\n", streamed},
	} {
		t.Run(name, func(t *testing.T) {
			s, callers := start(t, allowAll+c.settings, "code"), sized(24, gate.MaxOpen)
			s.put("blob", strings.Repeat("0123456789 abcde", api.MaxBuffered/16))
			s.put("ledger", "")
			var conns []net.Conn
			for range callers {
				conns = append(conns, s.send("echo >> ledger; cat blob", c.header))
			}
			must(t, rig.Await(func() bool { return len(s.get("ledger")) >= min(callers, conclave.MaxRunning) }))
			s.launch(s.CLIAs("OTHER_KEY", "check", "code", "ls"))().expect(t, 0)
			var readers sync.WaitGroup
			for _, conn := range conns {
				readers.Go(func() {
					if status, size := skim(conn); status != http.StatusOK || size < api.MaxBuffered {
						t.Errorf("status %d with %d bytes", status, size)
					}
				})
			}
			readers.Wait()
			s.staysUnder(oneAgentsMost)
		})
	}
}

func skim(conn net.Conn) (status int, size int64) {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, 0
	}
	defer resp.Body.Close()
	size, _ = io.Copy(io.Discard, resp.Body) // the size tells
	return resp.StatusCode, size
}

func TestSlowAndHalfOpenClients(t *testing.T) {
	withoutRaceDetector(t)
	needTrees(t)
	s, sleep := start(t, allowAll, "code"), newSleeper()
	idle := descriptors(t, s.Broker.Pid)
	var silent []net.Conn
	for range sized(20, 200) {
		silent = append(silent, s.dial(""), s.dial("POST /actions HTTP/1.1\r\nHo"), s.dial(s.head(execPath, "Content-Length: 2000000")+"{"),
			s.dial("POST "+api.RedeemPath+" HTTP/1.1\r\nHost: broker\r\nContent-Length: 1000\r\n\r\n{"))
	}
	s.cli("exec", "code", "ls").expect(t, 0)

	// A request that comes a byte at a time is served.
	body := rawLine("echo slow")
	slow := s.dial("")
	for _, b := range []byte(s.head(execPath, fmt.Sprint("Content-Length: ", len(body))) + body) {
		_, err := slow.Write([]byte{b})
		must(t, err)
	}
	if status, reply := answer(t, slow); !strings.Contains(reply, `"stdout":"slow\n"`) {
		t.Errorf("a slow request: %d %s", status, reply)
	}
	slow.Close()

	// One whose body breaks off runs nothing, and a caller who shuts one direction has left.
	cut := s.dial(s.head(execPath, "Content-Length: 1000") + rawLine("touch made"))
	must(t, cut.CloseWrite())
	if status, reply := answer(t, cut); status != http.StatusBadRequest || s.exists("made") {
		t.Errorf("a cut body: %d %s", status, reply)
	}
	half := s.send(string(sleep))
	must(t, rig.Await(func() bool { return len(sleep.running()) == 1 }))
	must(t, half.CloseWrite())
	awaitGone(t, sleep.running())

	if !full() { // else the broker must hang up by itself, which takes 30 s
		for _, conn := range silent {
			conn.Close()
		}
	}
	settles(t, "the broker's descriptors", idle, func() int { return descriptors(t, s.Broker.Pid) })
	s.staysUnder(maxMemory >> 20)
}
