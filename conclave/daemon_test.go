package conclave

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/hub"
	"wardgate/internal/testkit"
	"wardgate/internal/wire"
	"wardgate/policy"
	"wardgate/shell"
)

func TestLines(t *testing.T) {
	dir := tree(t, "a.txt: one\ntwo\n")
	b := connected(t, Config{WorkingDir: dir})
	b.exec("cat a.txt | tail -1").want(t, 0, "two\n")
	b.exec("pwd").want(t, 0, dir)
	b.exec("exit 7").want(t, 7, "")
	b.exec("cat && echo stdin is empty").want(t, 0, "stdin is empty")
	b.exec("no-such-program").want(t, api.ExitNotFound, "no-such-program")
	b.exec("cat "+tree(t, "secret: x")+"/secret").want(t, 1, "wardgate-cli: sandbox: ")
	if got := b.exec("echo out; echo err >&2"); got.stdout != "out\n" || got.stderr != "err\n" {
		t.Errorf("stdout %q, stderr %q", got.stdout, got.stderr)
	}
	elsewhere := b.line("pwd")
	elsewhere.Context.Dir = "missing"
	b.run(elsewhere, nil).want(t, api.ExitUsage, "missing")
}

func TestBytesArriveExactlyBothWays(t *testing.T) {
	b := connected(t, Config{})
	sent, got := sha256.New(), sha256.New()
	stdin := io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{1}), 40<<20+1), sent)
	exit, err := b.Run(t.Context(), "code", b.line("cat"), b.policy, stdin, got, io.Discard)
	if err != nil || exit.Code != 0 || !bytes.Equal(sent.Sum(nil), got.Sum(nil)) {
		t.Errorf("%+v, %v, or the bytes differ", exit, err)
	}
	b.run(b.line("head -c 3"), rand.NewChaCha8([32]byte{2})).want(t, 0, "")
}

func TestOutputPastItsLimit(t *testing.T) {
	b := connected(t, Config{MaxOutputBytes: 1000})
	var all strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&all, i+1)
	}
	got := b.exec("seq 100000")
	dropped := all.Len() - 1000 - tailSize
	got.want(t, api.ExitSystem, fmt.Sprint(dropped, " bytes"))
	if got.stdout != all.String()[:1000]+all.String()[all.Len()-tailSize:] || got.Dropped != int64(dropped) {
		t.Errorf("got %d bytes, with %d dropped", len(got.stdout), got.Dropped)
	}
	b.exec("head -c 1000 /dev/zero").want(t, 0, "")
	for _, brokers := range []int64{999, 1 << 20} { // the broker narrows and cannot widen
		start := b.line(fmt.Sprint("head -c ", min(brokers, 1000)+1, " /dev/zero"))
		start.MaxOutput = brokers
		b.run(start, nil).want(t, api.ExitSystem, "max_output_bytes")
	}
}

func TestBrokenInputNeverLooksWhole(t *testing.T) {
	dir := tree(t, "old: as it was")
	b := connected(t, Config{WorkingDir: dir, MaxInputBytes: 10})
	b.run(b.line("wc -c"), strings.NewReader("0123456789")).want(t, 0, "10")
	for _, start := range []*wire.Start{b.line("cat && cp /dev/null old"), b.tool(api.ToolWrite, api.Args{Path: "old"})} {
		b.run(start, strings.NewReader("0123456789!")).want(t, api.ExitRefused, "max_input_bytes")
		broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
		if got := b.run(start, broken); !errors.Is(got.err, hub.ErrUnknown) {
			t.Errorf("broken input gave %+v", got)
		}
	}
	b.exec("cat old").want(t, 0, "as it was")
}

func TestTheShorterTimeoutHolds(t *testing.T) {
	b := connected(t, Config{Timeout: 200 * time.Millisecond})
	for asked, want := range map[time.Duration]string{time.Hour: "200ms", 0: "200ms", 50 * time.Millisecond: "50ms"} {
		start := b.line("sleep 100")
		start.Timeout = asked
		b.run(start, nil).want(t, api.ExitTimeout, "timed out after "+want)
	}
}

func TestCommandsBeyondTheLimitWait(t *testing.T) {
	b := connected(t, Config{})
	var busy []running
	for range MaxRunning {
		busy = append(busy, b.background("echo up; cat"))
	}
	impatient := b.line("echo ran")
	impatient.Timeout = 50 * time.Millisecond
	b.run(impatient, nil).want(t, api.ExitTimeout, "did not start")
	patient := make(chan result)
	go func() { patient <- b.exec("echo ran") }()
	busy[0].stdin.Close()
	(<-patient).want(t, 0, "ran")
}

func TestAllowedBins(t *testing.T) {
	b := connected(t, Config{Sandbox: Sandbox{AllowedCommands: []string{"echo"}}})
	b.exec("echo fine").want(t, 0, "fine")
	b.exec("ls").want(t, api.ExitRefused, "allowed_bins")
}

func TestTheDaemonCanForbidTheNetwork(t *testing.T) {
	testkit.Need(t, "perl")
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	connect := fmt.Sprintf(`perl -MIO::Socket::INET -e 'IO::Socket::INET->new("%s") or exit 3'`, listener.Addr())
	for allowed, code := range map[bool]int{true: 0, false: 3} {
		b := connected(t, Config{Sandbox: Sandbox{Network: &allowed}})
		b.policy = must(policy.Compile(policy.Spec{Mode: policy.AutoAll, Network: true}))
		b.exec(connect).want(t, code, "")
	}
}

func TestANewPolicyIsUsedForTheSecondCheck(t *testing.T) {
	b := connected(t, Config{WorkingDir: tree(t, "private: x")})
	start := b.line("cat pri*")
	b.run(start, nil).want(t, 0, "x")
	b.policy = must(policy.Compile(policy.Spec{Mode: policy.AutoAll, Rules: []policy.Rule{{Match: policy.Match{ArgsPattern: "private"}}}}))
	b.run(start, nil).want(t, api.ExitRefused, "")
}

func TestFileTools(t *testing.T) {
	dir := tree(t, "ws/docs/", "ws/src/", "ws/docs/out -> ../src", "ws/docs/dangling -> ../src/new", "link -> ws", "outside: x")
	b := connected(t, Config{})
	b.cwd = dir + "/link"
	b.policy = must(policy.Compile(policy.Spec{Mode: policy.DenySideEffects}))
	access := b.run(b.tool(api.ToolRequestAccess, api.Args{Path: "docs", Write: true}), nil)
	if access.Path != dir+"/link/docs" {
		t.Fatalf("request_folder_access gave %+v", access)
	}
	write := func(path string) *wire.Start {
		start := b.tool(api.ToolWrite, api.Args{Path: path})
		start.Context.Grants = []policy.Grant{{Folder: &policy.Folder{Path: access.Path, Write: true}}}
		return start
	}
	b.run(write("docs/a"), strings.NewReader("first\n")).want(t, 0, "")
	for _, pastTheGrant := range []string{"docs/out/a", "docs/dangling", "docs/out/../a"} {
		b.run(write(pastTheGrant), strings.NewReader("x")).want(t, api.ExitRefused, "symlink")
	}

	change := write("docs/a")
	change.Preview = true
	preview := b.run(change, strings.NewReader("second\n"))
	preview.want(t, 0, "+second")
	b.run(b.tool(api.ToolRead, api.Args{Path: dir + "/link/docs/a"}), nil).want(t, 0, "first")
	change.Preview, change.Expect = false, preview.Digest
	b.run(change, strings.NewReader("second\n")).want(t, 0, "")
	if stale := b.run(change, strings.NewReader("third\n")); stale.Code == 0 {
		t.Error("a write went ahead on a file that had changed since its preview")
	}
	b.run(b.tool(api.ToolRead, api.Args{Path: "missing"}), nil).want(t, 1, "missing")
	b.run(b.tool(api.ToolRead, api.Args{Path: "../outside"}), nil).want(t, api.ExitRefused, "")
}

func TestFilesystemSwitches(t *testing.T) {
	b := connected(t, Config{WorkingDir: tree(t, "a: text"), Filesystem: Filesystem{AllowWrite: new(false)}})
	b.exec("cat a").want(t, 0, "text")
	b.exec("touch b").want(t, 1, "")
	b.run(b.tool(api.ToolWrite, api.Args{Path: "b"}), nil).want(t, api.ExitRefused, "allow_write")

	b = connected(t, Config{WorkingDir: tree(t, "a: text"), Filesystem: Filesystem{AllowRead: new(false)}})
	b.exec("cat a").want(t, 1, "")
	b.run(b.tool(api.ToolRead, api.Args{Path: "a"}), nil).want(t, api.ExitRefused, "allow_read")
	b.run(b.tool(api.ToolWrite, api.Args{Path: "b"}), nil).want(t, 0, "")
}

func TestEachAgentHasAPrivateWorkspace(t *testing.T) {
	dir := tree(t)
	b := connected(t, Config{Filesystem: Filesystem{WriteRoots: []string{dir}}})
	b.cwd = dir + "/agents/{agent}"
	b.exec("echo mine > note && pwd").want(t, 0, dir+"/agents/ann")
	snoop := b.as("bob", &wire.Start{Tool: api.ToolExec, Plan: must(shell.Parse("cat ../ann/note"))})
	snoop.Context.Grants = []policy.Grant{{Folder: &policy.Folder{Path: dir + "/agents/ann"}}}
	b.run(snoop, nil).want(t, 1, "../ann/note: ")
}

func TestSpansNameProgramsAndNotTheirArguments(t *testing.T) {
	b := connected(t, Config{})
	start := b.line("echo secret && true")
	if spans := b.run(start, nil).Spans; len(spans) != 0 {
		t.Errorf("unasked: %+v", spans)
	}
	start.Trace = true
	spans := b.run(start, nil).Spans
	if len(spans) != 3 || spans[0].Name != "wait" || spans[1].Name != "echo" || spans[2].Duration <= 0 {
		t.Errorf("got %+v", spans)
	}
}

func TestCLIsAreProbedInTheSandbox(t *testing.T) {
	bin, outside := tree(t), tree(t)
	for name, script := range map[string]string{"ours": "echo x > " + outside + "/probed; echo log of 2027.01.02 >&2; sleep 100 & echo ours 1.2.3", "barred": "echo 4.5"} {
		if err := os.WriteFile(bin+"/"+name, []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	config := Config{
		AllowedBins: []string{"ours"},
		CLIsDir:     tree(t, `ours.json: [{"name":"ours","category":"own"},{"name":"barred","category":"own"}]`),
	}
	config.Sandbox.PathDirs = []string{bin, "/usr/bin", "/bin"}
	b := connected(t, config)
	got := b.run(b.tool(api.ToolCLIs, api.Args{Category: "own"}), nil)
	var list []api.CLI
	if err := json.Unmarshal([]byte(got.stdout), &list); err != nil || len(list) != 2 {
		t.Fatalf("%+v: %v", got, err)
	}
	if list[0].Version != "1.2.3" || list[0].Path != bin+"/ours" || !list[1].Installed || !list[1].Excluded || list[1].Version != "" {
		t.Errorf("got %+v", list)
	}
	if written := must(os.ReadDir(outside)); len(written) > 0 {
		t.Error("a probe wrote a file")
	}
	b.run(b.tool(api.ToolCLIs, api.Args{Category: "clown"}), nil).want(t, api.ExitUsage, "cloud")
}

func BenchmarkShortCommand(b *testing.B) {
	broker := connected(b, Config{WorkingDir: tree(b, "small: some text\n")})
	start := broker.line("cat small")
	for b.Loop() {
		broker.run(start, nil).want(b, 0, "some text")
	}
}

func BenchmarkBulk(b *testing.B) {
	data := make([]byte, 32<<20)
	broker := connected(b, Config{WorkingDir: tree(b, "large: "+string(data))})
	for line, input := range map[string][]byte{"cat large": nil, "wc -c": data} {
		b.Run(line, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := broker.Run(b.Context(), "code", broker.line(line), broker.policy, bytes.NewReader(input), io.Discard, io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
