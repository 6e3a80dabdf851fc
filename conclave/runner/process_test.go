package runner

import (
	"strings"
	"testing"

	"wardgate/internal/testkit"
	"wardgate/policy"
)

func TestUlimitIsAsInBash(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "bash")
	f := newFixture(t, allowAll())
	for _, line := range []string{
		`[ "$(ulimit -n)" = "$(sh -c 'ulimit -n')" ] && ulimit -Hs && ulimit`,
		`(ulimit -n64 -s 2048; ulimit -n -s; sh -c 'ulimit -Hn; ulimit -s; echo $0'); ulimit -s`,
		`ulimit -Sn 50; ulimit -n hard; ulimit -n 60; ulimit -Sn 70; echo $?; ulimit -n many; echo $?`,
		`ulimit -t 100; ulimit -a | grep cpu; nosuch; echo $?`,
	} {
		if diff := f.difference(t.Context(), line); diff != "" {
			t.Errorf("%s\n%s", line, diff)
		}
	}
}

func TestACrashIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, allowAll())
	r := f.run(t.Context(), `sh -c 'kill -SEGV $$' 2>/dev/null; echo $?; sh -c 'exit 139'; echo $?`)
	if r.stdout != "139\n139\n" || strings.Count(r.stderr, "Segmentation fault") != 1 {
		t.Errorf("got %q, %q, %v", r.stdout, r.stderr, r.err)
	}
}

func TestModeWorkspaceEntersWhatCommandsCanList(t *testing.T) {
	t.Parallel()
	f := newFixture(t, policy.Spec{Mode: policy.Workspace})
	f.needConfinement(t)
	r := f.run(t.Context(), `cd && mkdir sub && cd ~/sub && cd /usr/bin && ls env; cd `+f.outside+` || cd `+f.work+`/.. || pwd`)
	if r.stdout != "env\n/usr/bin\n" {
		t.Errorf("got %q, %q, %v", r.stdout, r.stderr, r.err)
	}
}
