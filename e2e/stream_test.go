package e2e

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

const allowAll = agents + `
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    allow_redirects: true
    tools: {allow: [file_read, file_write, file_edit, list_directory]}
    rules: [{match: {command: "*"}, action: allow}]
`

const maxMemory = 96 << 20

func random(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{1}), size) }

func digest(t testing.TB, r io.Reader) string {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	must(t, err)
	return hex.EncodeToString(hash.Sum(nil))
}

// bulkSize is the 1 GiB that the limits promise, in CI and in a full run.
func bulkSize(t *testing.T) int64 {
	if runtime.GOOS != "linux" {
		testkit.Skip(t, "reads peak memory from /proc")
	}
	if !slow() {
		return 128 << 20
	}
	return api.MaxInput
}

// pump runs cmd with that stdin, and returns the digest of its stdout. It checks the memory of
// the CLI while that runs, and of the broker, the daemon and its workers afterwards.
func (s system) pump(cmd *exec.Cmd, stdin io.Reader) string {
	s.t.Helper()
	var stderr bytes.Buffer
	hash, moved, cliPeak := sha256.New(), make(chan struct{}, 1), make(chan int64)
	sample := func(p []byte) (int, error) {
		select {
		case moved <- struct{}{}:
		default:
		}
		return len(p), nil
	}
	if stdin != nil {
		cmd.Stdin = io.TeeReader(stdin, api.WriterFunc(sample))
	}
	cmd.Stdout, cmd.Stderr = io.MultiWriter(hash, api.WriterFunc(sample)), &stderr
	must(s.t, cmd.Start())
	go func() {
		var peak int64
		for range moved {
			now, _ := rig.PeakMemory(cmd.Process.Pid)
			peak = max(peak, now)
		}
		cliPeak <- peak
	}()
	err := cmd.Wait()
	close(moved)
	if err != nil || stderr.Len() > 0 {
		s.t.Fatalf("%v: %v: %s", cmd.Args, err, &stderr)
	}
	peaks := []int64{<-cliPeak}
	pids := []int{s.Broker.Pid}
	if s.Daemon != nil {
		pids = append(append(pids, s.Daemon.Pid), rig.Children(s.Daemon.Pid)...)
	}
	for _, pid := range pids {
		peak, err := rig.PeakMemory(pid)
		must(s.t, err)
		peaks = append(peaks, peak)
	}
	s.t.Logf("%v: peak memory of the CLI, the broker, the daemon and its workers: %d", cmd.Args[1:], peaks)
	for _, peak := range peaks {
		if peak > maxMemory {
			s.t.Errorf("a process reached %d MiB", peak>>20)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func TestBulkIsExactInLittleMemory(t *testing.T) {
	withoutRaceDetector(t)
	size, s := bulkSize(t), start(t, allowAll, "code")
	want := digest(t, random(size))
	if got := s.pump(s.CLI("exec", "-i", "code", "cat"), random(size)); got != want {
		t.Errorf("through cat: got %s, want %s", got, want)
	}
	s.pump(s.CLI("write", "code", "big"), random(size))
	if got := s.pump(s.CLI("read", "code", "big"), nil); got != want {
		t.Errorf("through write and read: got %s, want %s", got, want)
	}
	text := strings.Repeat("日本語のテキスト é 🙂\n", 200_000)
	if got := s.pump(s.CLI("exec", "-i", "code", "cat"), strings.NewReader(text)); got != digest(t, strings.NewReader(text)) {
		t.Error("multi-byte text was changed")
	}
}

func TestBulkResponseInLittleMemory(t *testing.T) {
	withoutRaceDetector(t)
	size := bulkSize(t)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.Copy(w, random(size))
	}))
	defer upstream.Close()
	s := start(t, endpointConfig(upstream.URL, "timeout: 10m"))
	if got, want := s.pump(s.CLI("-s", "/api/big"), nil), digest(t, random(size)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Each line must come back before the next is sent, so any buffering on the way is a hang.
func TestOutputAndInputAreLive(t *testing.T) {
	converse(t, start(t, allowAll, "code").CLI("exec", "-i", "code", "cat"))
}

func converse(t *testing.T, cat *exec.Cmd) {
	stdin, err := cat.StdinPipe()
	must(t, err)
	stdout, err := cat.StdoutPipe()
	must(t, err)
	must(t, cat.Start())
	lines := bufio.NewReader(stdout)
	for _, line := range []string{"first\n", "progress 50%\r", "last\n"} {
		_, err := io.WriteString(stdin, line)
		must(t, err)
		if got, err := lines.ReadString(line[len(line)-1]); got != line {
			t.Fatalf("got %q, %v; want %q", got, err, line)
		}
	}
	stdin.Close()
	must(t, cat.Wait())
}

func TestInputAndOutputLimits(t *testing.T) {
	withoutRaceDetector(t)
	s := start(t, allowAll+"    max_input_bytes: 100000\n    max_output_bytes: 200000\n", "code")
	feed := func(size int64, args ...string) outcome {
		cmd := s.CLI(args...)
		cmd.Stdin = random(size)
		return s.launch(cmd)()
	}
	feed(100000, "exec", "-i", "code", "wc -c").expect(t, 0, "100000")
	feed(100001, "exec", "-i", "code", "wc -c").expect(t, 126, "100000")
	s.put("file", "old")
	feed(100001, "write", "code", "file").expect(t, 126, "100000")
	if got := s.get("file"); got != "old" {
		t.Errorf("a refused write left %.20q", got)
	}
	// A command that reads none of its input ends all the same.
	feed(1<<40, "exec", "-i", "code", "echo done").expect(t, 0, "done")

	cut := s.cli("exec", "code", "seq 1000000").expect(t, 125, "dropped")
	if !strings.HasPrefix(cut.stdout, "1\n2\n") || !strings.HasSuffix(cut.stdout, "\n1000000\n") {
		t.Error("cut output must keep its start and its end")
	}
}
