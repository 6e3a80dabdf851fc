package brokercli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

// auditHost is a directory with a config, and the store of a running broker whose first record is a month old.
type auditHost struct {
	t       *testing.T
	options store.Options
	store   *store.Store
	log     *audit.Log
	receipt api.Receipt // of the last record
}

func newAuditHost(t *testing.T) *auditHost {
	t.Chdir(t.TempDir())
	h := &auditHost{t: t, options: store.Options{Dir: "wardgate-state", Broker: true}}
	h.save("config.yaml", "agents: [{id: coder, key_env: UNSET_KEY}]\n")
	h.store = storetest.Open(t, h.options)
	now := time.Now().AddDate(0, 0, -30)
	var err error
	h.log, err = audit.Open(h.store, audit.Options{Dir: h.options.Dir, Now: func() time.Time { return now }})
	storetest.Check(t, err)
	t.Cleanup(func() { h.log.Close() })
	h.write(audit.Record{Phase: audit.Refused, ID: "a", Agent: "old", Scope: "conclave:code", Line: "rm x\x1b[2J\u202e\n", Verdict: "deny", Reason: "no rule"})
	now = time.Now()
	h.write(audit.Record{Phase: audit.End, ID: "b", Agent: "coder", Scope: "conclave:code", Line: "git status", Verdict: "allow", ExitCode: new(0), Duration: time.Second})
	h.write(audit.Record{Phase: audit.End, ID: "c", Agent: "coder", Scope: "endpoint:api", Method: "GET", Path: "/tasks", Verdict: "allow", Status: 200})
	return h
}

func (h *auditHost) write(r audit.Record) {
	var err error
	h.receipt, err = h.log.Append(h.t.Context(), &r)
	storetest.Check(h.t, err)
}

func (h *auditHost) save(name, text string) {
	storetest.Check(h.t, os.WriteFile(name, []byte(text), 0o600))
}

// run requires a command to exit with code and to print something that matches want. It returns the output.
func (h *auditHost) run(code int, want string, args ...string) string {
	h.t.Helper()
	var out strings.Builder
	if got := Main(h.t.Context(), "", args, strings.NewReader(""), &out, &out); got != code || !regexp.MustCompile(want).MatchString(out.String()) {
		h.t.Fatalf("wardgate %s exits %d, want %d and %s:\n%s", strings.Join(args, " "), got, code, want, &out)
	}
	return out.String()
}

func TestAuditList(t *testing.T) {
	h := newAuditHost(t)
	h.run(0, `^SEQ .*\n1 .* refused +old +conclave:code +deny +- +rm x\\x1b\[2J\\u202e\\n +\(no rule\)\n`+
		`2 .* exit 0, 1s +git status\n3 .* HTTP 200, 0s +GET /tasks\n$`, "audit", "list")
	for want, flags := range map[string]string{
		"1": "--until 7d", "2 3": "--since 1h --agent coder --phase end,refused", "1 2": "--conclave code",
		"3": "--endpoint api", "2": "--search STATUS --verdict Allow", "": "--id z",
	} {
		out := h.run(0, "", append([]string{"audit", "list", "--json"}, strings.Fields(flags)...)...)
		var seqs []string
		for _, found := range regexp.MustCompile(`"seq":(\d+)`).FindAllStringSubmatch(out, -1) {
			seqs = append(seqs, found[1])
		}
		if strings.Join(seqs, " ") != want || strings.ContainsRune(out, '\u202e') {
			t.Errorf("%s gives:\n%s", flags, out)
		}
	}
	h.run(0, `^SEQ .*\n2 .*\n$`, "audit", "list", "-n", "1", "--before", "3")
	h.run(2, `"soon" is not an age`, "audit", "list", "--since", "soon")
	h.run(2, `--limit is from 1`, "audit", "list", "-n", "0")
	h.run(2, `--phase must be one of`, "audit", "list", "--phase", "over")
}

func TestAuditListFollows(t *testing.T) {
	h := newAuditHost(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out, pipe := io.Pipe()
	go func() {
		defer pipe.Close()
		if code := Main(ctx, "", []string{"audit", "list", "-f", "-n", "1", "--json"}, nil, pipe, pipe); code != 0 {
			t.Errorf("exit code %d", code)
		}
	}()
	var ids string
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var r audit.Record
		storetest.Check(t, json.Unmarshal(lines.Bytes(), &r))
		if ids += r.ID; len(ids) == 1 {
			h.write(audit.Record{Phase: audit.Start, ID: "d"})
		} else {
			interrupt()
		}
	}
	if ids != "cd" {
		t.Errorf("saw %q", ids)
	}
}

func TestAuditExportVerifiesElsewhere(t *testing.T) {
	h := newAuditHost(t)
	export, key := h.run(0, "", "audit", "export"), h.run(0, `^ed25519:\S{44} # \w{16}\n$`, "audit", "key")
	filtered := h.run(0, "", "audit", "export", "--agent", "coder")
	h.write(audit.Record{Phase: audit.Start, ID: "d"})
	result, err := json.Marshal(api.Result{Receipt: &h.receipt})
	storetest.Check(t, err)
	h.run(0, `records: 4, chains: 1\).\nReceipts: 1 found`, "audit", "verify", "--receipt", string(result))

	t.Chdir(t.TempDir())
	h.save("log", export)
	h.save("filtered", filtered)
	h.save("edited", strings.Replace(export, "git status", "git stash", 1))
	h.save("key", key)
	h.save("result", "\uFEFF"+string(result)+"\r\n")
	h.run(1, `give the broker's public key with --key`, "audit", "verify", "log")
	if out := h.run(0, `verifies \(records: 3,`, "audit", "verify", "log", "--key", "key"); strings.Contains(out, "filtered") {
		t.Error(out)
	}
	h.run(0, `records: 2.*\nThis is a filtered export`, "audit", "verify", "filtered", "--key", strings.Fields(key)[0])
	h.run(1, `does not verify: line 2: it does not match its hash`, "audit", "verify", "edited", "--key", "key")
	h.run(1, `record 4: .* tail is cut off`, "audit", "verify", "log", "--key", "key", "--receipt", "result")
	h.run(1, `there is no receipt in it`, "audit", "verify", "log", "--key", "key", "--receipt", "{}")
	h.run(1, `log: line 1 is not a public key`, "audit", "verify", "log", "--key", "log")
	h.run(1, `empty or cut off`, "audit", "verify", "-", "--key", "key")
}

func TestAuditPruneRotateAndTrust(t *testing.T) {
	h := newAuditHost(t)
	other := t.TempDir()
	peer, err := audit.Open(h.store, audit.Options{Dir: other})
	storetest.Check(t, err)
	defer peer.Close()
	_, err = peer.Append(t.Context(), &audit.Record{Phase: audit.Start, ID: "d"})
	storetest.Check(t, err)

	h.run(1, `record 4: .* not trusted(?s:.*)audit trust(?s:.*)nothing was pruned`, "audit", "prune", "--older-than", "7d")
	h.run(0, `^$`, "audit", "trust", filepath.Join(other, audit.TrustedFile))
	h.run(0, `^ed25519:.*\n.*restart the broker`, "audit", "rotate")
	h.run(0, `pruned: 1\.`, "audit", "prune", "--older-than", "7d")
	h.write(audit.Record{Phase: audit.End, ID: "d"})
	h.run(0, `records: 5, chains: 3\).\nRecords up to 1 were pruned`, "audit", "verify")
}

func TestStoreCopy(t *testing.T) {
	h := newAuditHost(t)
	h.run(1, `set server.database_url_env`, "store", "copy")
	h.save("config.yaml", "server: {database_url_env: TEST_STORE_URL}\n")
	h.run(1, `TEST_STORE_URL is not set`, "audit", "list")
	t.Setenv("TEST_STORE_URL", storetest.DatabaseURL(t))
	h.run(1, `stop it first`, "store", "copy")
	storetest.Check(t, h.store.Close())
	h.run(0, `Copied 3 rows`, "store", "copy")
	h.run(0, `records: 3,`, "audit", "verify")
}
