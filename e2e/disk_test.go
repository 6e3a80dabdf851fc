package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/broker/store"
	"wardgate/internal/testkit"
)

func TestAFullDiskIsReportedAndCanBeMended(t *testing.T) {
	t.Parallel()
	needTrees(t)
	testkit.Need(t, "unshare", "nsenter", "mount")
	if exec.Command("unshare", "-rm", "true").Run() != nil {
		testkit.Skip(t, "needs user namespaces")
	}
	s := prepare(t)
	must(t, s.Configure(allowAll+`server: {listen: "$ADDR", admin_key_env: ADMIN_KEY, state_dir: $DIR/disk/state}`))
	must(t, os.Mkdir(filepath.Join(s.Dir, "disk"), 0o755))
	program := filepath.Join(s.Bin, "wardgate")
	broker := exec.Command("unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=32m tmpfs disk && exec "$0"`, program)
	broker.Dir = s.Dir
	var err error
	s.Broker, err = s.Start("broker", broker)
	must(t, err)
	must(t, s.Broker.AwaitLog("listening"))
	must(t, s.StartDaemon("code", ""))
	operator := func(args ...string) outcome {
		enter := []string{"-t", fmt.Sprint(s.Broker.Pid), "-U", "-m", "-w", "--preserve-credentials", program}
		return s.launch(exec.Command("nsenter", append(enter, args...)...))()
	}
	disk := fmt.Sprintf("/proc/%d/root%s/disk", s.Broker.Pid, s.Dir)
	filler, err := os.Create(filepath.Join(disk, "filler"))
	must(t, err)
	defer filler.Close()
	leave := func(free int64) {
		var fs syscall.Statfs_t
		must(t, syscall.Statfs(disk, &fs))
		available := int64(fs.Bavail) * int64(fs.Bsize) //nolint:unconvert // Bsize is narrower on macOS
		if _, err := filler.Write(make([]byte, available-free)); !errors.Is(err, syscall.ENOSPC) {
			must(t, err)
		}
	}
	long := rawLine("true #" + strings.Repeat(",", 900_000))
	for range 4 {
		s.call("AGENT_KEY", "POST", execPath, long, 200, nil)
	}
	must(t, s.Broker.Await(func() bool { // until the write-ahead log has been copied
		info, err := os.Stat(filepath.Join(disk, "state", store.FileName))
		return err == nil && info.Size() > 8*900_000
	}))
	s.replies("GET /health", "", 200, `"status":"ok"`)

	leave(4 << 20)
	s.replies("GET /health", "", 200, `"status":"degraded"`, `"disk":"low"`)
	operator("doctor").expect(t, 0, "nearly full")
	s.replies("POST "+execPath, long, 503, "nearly full")
	s.cli("exec", "code", "true").expect(t, 0)

	leave(0)
	s.replies("GET /health", "", 503, `"disk":"full"`)
	operator("doctor").expect(t, 1, "is full")
	s.cli("exec", "code", "touch ran").expect(t, api.ExitSystem, "is full")
	operator("agent", "lock", "other").expect(t, 0)
	leave(0)
	operator("audit", "prune", "--older-than", "0s").expect(t, 0, "pruned")

	// The file has not shrunk, but its pages are free.
	must(t, s.Broker.Await(func() bool { return s.cli("exec", "code", "true").code == 0 }))
	s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "true"))().expect(t, api.ExitRefused, "locked")
	operator("audit", "verify").expect(t, 0)
	if s.exists("ran") {
		t.Error("a command ran without a record")
	}
}
