package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/testkit/rig"
)

const (
	egressHosts  = "203.0.113.10 files.example.com\n"
	egressConfig = agents + `
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    rules: [{match: {command: sh}, action: allow}]
    egress: {allow: [files.example.com]}
`
	runtimeSettings = `{"network": {"allowedDomains": ["files.example.com"], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}`

	// egressScript times curl from inside, so that no contender's start counts.
	egressScript = `began=$(date +%%s%%N)
curl -s %s -w '%%{stderr}%%{http_code} %%{size_download} %%{num_connects}\n' %q 2>&1 > /dev/null | sort | uniq -c
echo $(($(date +%%s%%N) - began))
`
	egressTurns   = 3
	shortResponse = 100
)

// egressRow is count downloads of size bytes, each on a new connection.
type egressRow struct {
	name, flags string
	count, size int
}

func (b *bench) egressRows(t *table) []egressRow {
	const parallel = "--no-progress-meter -Z --parallel-immediate --parallel-max 4" // at 8, sandbox-runtime drops some
	connections, large := 1000/b.shrink, 1_000_000_000/b.shrink/b.shrink
	return picked(t, []egressRow{
		{"download, CONNECT", "-p", 1, large},
		{"download, plain HTTP", "", 1, large},
		{"new connections, CONNECT, 4 at once", "-p " + parallel, connections, shortResponse},
		{"new connections, plain HTTP, 4 at once", "-H 'Connection: close' " + parallel, connections, shortResponse},
		{"new connections, CONNECT, one at a time", "-p", connections / 4, shortResponse},
	}, func(row egressRow) string { return row.name })
}

func (b *bench) egressTable() *table {
	return b.table("egress", "Workload", "Wardgate", "sandbox-runtime", "Bare", "Against sandbox-runtime")
}

const egressMemoryRow = "peak memory of broker and daemon"

// egress times downloads through the proxy.
func (b *bench) egress() error {
	t := b.egressTable()
	if len(b.egressRows(t)) == 0 && !t.wants(egressMemoryRow) {
		return nil
	}
	return b.inPrivateNetwork(t, "curl")
}

// egressInside is the table itself.
func (b *bench) egressInside() error {
	listener, err := net.Listen("tcp", ":80")
	if err != nil {
		return err
	}
	b.later(func() { listener.Close() })
	go func() { _ = http.Serve(listener, http.HandlerFunc(serveZeros)) }() // until the listener is closed
	s, err := b.launch(rig.PrivateNetworkBin(), egressConfig, files{"srt.json": []byte(runtimeSettings)})
	if err != nil {
		return err
	}
	ways := []func() *exec.Cmd{
		func() *exec.Cmd { return s.CLI("exec", "code", "sh load.sh") },
		nil,
		func() *exec.Cmd { return exec.Command("sh", filepath.Join(s.Workspace, "load.sh")) },
	}
	if b.runtime != "" {
		ways[1] = func() *exec.Cmd {
			cmd := exec.Command(b.runtime, "--settings", "srt.json", "sh", "load.sh")
			cmd.Dir = s.Workspace
			return cmd
		}
	}
	t := b.egressTable()
	if t.wants(egressMemoryRow) {
		if err := b.egressMemory(t, s, ways[0]); err != nil {
			return err
		}
	}
	for _, row := range b.egressRows(t) {
		took := make([][]time.Duration, len(ways))
		for range max(1, egressTurns/b.shrink) {
			for i, way := range ways {
				if way == nil {
					continue
				}
				one, err := row.run(s, way())
				if err != nil {
					return err
				}
				took[i] = append(took[i], one)
			}
		}
		t.add(row.cells(took)...)
	}
	return nil
}

func (b *bench) egressMemory(t *table, s *system, way func() *exec.Cmd) error {
	for _, size := range []int{200_000_000, 2_000_000_000} {
		row := egressRow{name: egressMemoryRow, flags: "-p", count: 1, size: size / b.shrink / b.shrink}
		_, err := row.run(s, way())
		broker, brokerErr := rig.PeakMemory(s.Broker.Pid)
		daemon, daemonErr := rig.PeakMemory(s.Daemon.Pid)
		if err := errors.Join(err, brokerErr, daemonErr); err != nil {
			return err
		}
		name := fmt.Sprintf("%s, after a download of %d MB", row.name, row.size/1e6)
		t.add(name, mebibytes(float64(broker))+", "+mebibytes(float64(daemon)), "", "", "")
	}
	return nil
}

// run runs the row's script through cmd, checks every download, and returns how long curl took.
func (row egressRow) run(s *system, cmd *exec.Cmd) (time.Duration, error) {
	url := fmt.Sprintf("http://files.example.com/%d?[1-%d]", row.size, row.count)
	if err := s.put(files{"load.sh": fmt.Appendf(nil, egressScript, row.flags, url)}); err != nil {
		return 0, err
	}
	output, err := cmd.CombinedOutput()
	got, want := strings.Fields(string(output)), strings.Fields(fmt.Sprintln(row.count, 200, row.size, 1))
	if err != nil || len(got) != len(want)+1 || !slices.Equal(got[:len(want)], want) {
		return 0, errors.Join(fmt.Errorf("%s: %s: want %q, got %q", row.name, cmd.Path, want, output), err)
	}
	return time.ParseDuration(got[len(want)] + "ns")
}

func (row egressRow) cells(took [][]time.Duration) []string {
	cells, seconds := []string{row.name, "", "", "", ""}, make([]float64, len(took))
	for i := range took {
		if took[i] == nil {
			continue
		}
		seconds[i] = result{took: took[i]}.median().Seconds()
		cells[i+1] = figure(float64(row.count)/seconds[i]) + "/s"
		if row.count == 1 {
			cells[i+1] = figure(float64(row.size)/1e6/seconds[i]) + " MB/s"
		}
	}
	if took[1] != nil {
		cells[4] = times(seconds[1] / seconds[0])
	}
	return cells
}

var zeros = make([]byte, 1<<20)

// serveZeros sends as many bytes as the path says. After a short response it ends the connection.
// After a long one it leaves that to the client, since sandbox-runtime would lose the last bytes.
func serveZeros(w http.ResponseWriter, r *http.Request) {
	left, _ := strconv.Atoi(r.URL.Path[1:]) // the client checks the size
	w.Header().Set("Content-Length", strconv.Itoa(left))
	if left <= shortResponse {
		w.Header().Set("Connection", "close")
	}
	for left > 0 {
		n, err := w.Write(zeros[:min(left, len(zeros))])
		if err != nil {
			return
		}
		left -= n
	}
}
