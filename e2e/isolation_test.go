package e2e

import (
	"os"
	"os/exec"
	"runtime"
	"testing"

	"wardgate/internal/testkit"
)

// TestAHostWithoutNamespaces runs doctor where a mount covers part of /proc, as it does in a container.
func TestAHostWithoutNamespaces(t *testing.T) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 || exec.Command("unshare", "--mount", "true").Run() != nil {
		testkit.Skip(t, "needs root on Linux, and unshare")
	}
	t.Parallel()
	s := prepare(t)
	doctor := func(isolation string) outcome {
		must(t, s.Write("code.yaml", "{server: 'ws://$ADDR', name: code, key: the-key, state_dir: $DIR/code-state, "+
			"sandbox: {isolation: "+isolation+"}}"))
		cmd := exec.Command("unshare", "--mount", "sh", "-c",
			`mount --bind /dev/null /proc/version && exec "$0" doctor -config code.yaml`, bin+"/conclave")
		cmd.Dir = s.Dir
		return s.launch(cmd)()
	}
	doctor("auto").expect(t, 0, "isolation none", "covers part of /proc", "ok    no reading outside the roots")
	doctor("namespaces").expect(t, 1, "sandbox.isolation", "covers part of /proc")
}
