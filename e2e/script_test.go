package e2e

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"wardgate/conclave/sandbox/sandboxtest"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// TestScripts runs testdata/*.txtar. Beside testscript's own commands, a script has:
//
//	need PROGRAM...     skip without them
//	serve CONCLAVE...   start a broker with broker.yaml, and daemons with daemon.yaml if there is one
//	exits N COMMAND...  like exec, and the exit code must be N
func TestScripts(t *testing.T) {
	sandboxtest.Need(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"need": need, "serve": serve, "exits": exits},
	})
}

func need(ts *testscript.TestScript, _ bool, programs []string) {
	testkit.Need(ts.Value("t").(testing.TB), programs...)
}

func serve(ts *testscript.TestScript, _ bool, conclaves []string) {
	r, err := rig.New(bin, ts.Getenv("WORK"))
	ts.Check(err)
	ts.Defer(func() { ts.Logf("%s", r.Close()) })
	ts.Check(r.Configure(ts.ReadFile("broker.yaml")))
	ts.Check(r.StartBroker())
	settings, _ := os.ReadFile(ts.MkAbs("daemon.yaml"))
	for _, name := range conclaves {
		ts.Check(r.StartDaemon(name, string(settings)))
	}
	ts.Setenv("URL", r.URL)
	ts.Setenv("AGENT_KEY", r.Keys["AGENT_KEY"])
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
