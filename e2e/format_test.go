package e2e

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"
)

// What a release stored opens whole in every later one. testdata/format1.zip holds what the first
// release left, with throwaway keys. Never make it anew: for a later format, add another.
func TestTheFirstFormatOpensWhole(t *testing.T) {
	s := prepare(t)
	stored, err := zip.OpenReader("testdata/format1.zip")
	must(t, err)
	defer stored.Close()
	must(t, os.CopyFS(s.Dir, stored))
	must(t, os.Chmod(filepath.Join(s.Dir, "wardgate-state"), 0o700))
	must(t, os.Chmod(filepath.Join(s.Dir, "wardgate-state", "audit.key"), 0o600))
	must(t, s.Configure(asking))
	must(t, s.StartBroker())

	s.wardgate("audit", "verify", "--receipt", "receipt.json").expect(t, 0, "records: 11, chains: 1")
	s.wardgate("audit", "verify", "export.jsonl").expect(t, 0, "records: 11")
	s.wardgate("audit", "list").expect(t, 0, "echo héllo", "bash -c ls")
	s.wardgate("grants", "list").expect(t, 0, "grant_7b3d30ec5be33ab5", "mkdir -p")
	s.wardgate("approvals", "view", "398c7576a4634bfa").expect(t, 0, "pending", "touch waiting")
	s.cli("resume", "--no-wait", "398c7576a4634bfa").expect(t, 75)
	s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "ls"))().expect(t, 126, "locked: looping")
	s.launch(s.CLIAs("NOBODY", "-env", "paired.env", "conclaves"))().expect(t, 0, `"code"`)

	// The same key carries on the same chain.
	s.wardgate("audit", "verify").expect(t, 0, "records: 12, chains: 1")
}
