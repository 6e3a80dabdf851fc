package catalogue

import (
	"slices"
	"strings"
)

// wrappers are the programs whose job is to start another.
var wrappers = []entry{
	{names: "env", wraps: true, chdir: "-C --chdir", check: checkEnv,
		reads: "0vC: null debug chdir= help version", writes: "iu: ignore-environment unset="},
	{names: "timeout", wraps: true, skip: 1,
		reads: "k:s:v preserve-status foreground kill-after= signal= verbose help version"},
	{names: "nice", wraps: true, reads: digits + "n: adjustment= help version"},
	{names: "nohup", wraps: true, reads: " help version"},
	{names: "time", wraps: true, reads: "pqvVf: portability quiet verbose format= help version",
		writes: "ao: append output="},
	{names: "command", wraps: true, reads: "pvV", check: checkCommand},
	{names: "stdbuf", wraps: true, reads: "i:o:e: input= output= error= help version"},
	{names: "xargs", wraps: true, check: checkXargs,
		reads: "0a:d:E:e::I:i::L:l::n:P:rs:tx null arg-file= delimiter= eof replace max-lines max-args= max-procs= " +
			"no-run-if-empty max-chars= show-limits verbose exit help version"},

	{names: "setsid", wraps: true, effect: Runs, reads: "cfw ctty fork wait"},
	{names: "ionice", wraps: true, effect: Runs, reads: "c:n:t class= classdata= ignore"},
	{names: "taskset", wraps: true, effect: Runs, skip: 1, reads: "ac all-tasks cpu-list"},
	{names: "chrt", wraps: true, effect: Runs, skip: 1,
		reads: "bfiorRv batch fifo idle other rr reset-on-fork verbose"},
	{names: "flock", wraps: true, effect: Writes, skip: 1,
		reads: "sexnoFuw:E: shared exclusive nonblock close no-fork unlock timeout= conflict-exit-code= verbose"},
	{names: "prlimit", wraps: true, effect: Runs, reads: " as core cpu data fsize memlock nofile nproc rss stack"},
	{names: "setpriv", wraps: true, effect: Runs, reads: " nnp no-new-privs clear-groups reuid= regid="},
	{names: "unshare", wraps: true, effect: Runs,
		reads: "CTUcfimnpru fork user map-root-user mount net pid ipc uts mount-proc"},
	{names: "strace ltrace", wraps: true, effect: Runs, reads: "cCfqrtTvye:s:"},
	{names: "valgrind", wraps: true, effect: Runs,
		reads: "qsv tool leak-check show-leak-kinds track-origins error-exitcode"},
	{names: "busybox toybox exec builtin fakeroot eatmydata chronic unbuffer linux32 linux64 i386 x86_64",
		wraps: true, effect: Runs},
	{names: "setarch", wraps: true, effect: Runs, skip: 1},
	{names: "choom uclampset", wraps: true, effect: Runs, reads: "n:m:M: adjust="},
	{names: "ssh-agent", wraps: true, effect: Runs, reads: "cDdksa:E:t:"},
	{names: "dbus-run-session dbus-launch", wraps: true, effect: Runs,
		reads: " config-file= exit-with-session sh-syntax"},
	{names: "xvfb-run", wraps: true, effect: Runs, reads: "ale:f:n:s:w: auto-servernum server-args= server-num="},
	{names: "logsave faketime", wraps: true, effect: Runs, skip: 1, reads: "afmsv"},
	{names: "sudo", wraps: true, effect: Destroys, check: checkEnv,
		reads: "EHknSu:g: non-interactive preserve-env set-home stdin user= group="},
	{names: "doas pkexec", wraps: true, effect: Destroys, reads: "nu: user="},
	{names: "chroot", wraps: true, effect: Destroys, skip: 1},
	{names: "nsenter", wraps: true, effect: Destroys, reads: "at: all target="},

	{names: "coreutils", starts: "--coreutils-prog"},
	{names: "su runuser sg newgrp script watch parallel tmux screen capsh at batch", check: checkShell},
	// These start programs too, by options that are not read here.
	{names: "run-parts start-stop-daemon systemd-run daemonize runcon numactl bwrap firejail proot entr",
		check: checkAnything},
}

var loader = entry{wraps: true, effect: Runs, reads: " argv0= inhibit-cache library-path= list verify"}

// isLoader reports whether name is that of an ELF loader, such as ld-linux-x86-64.so.2.
func isLoader(name string) bool {
	return (strings.HasPrefix(name, "ld-") || strings.HasPrefix(name, "ld.") || strings.HasPrefix(name, "ld64.")) &&
		strings.Contains(name, ".so")
}

// unwrap records the command that a wrapper starts.
func (e *entry) unwrap(u *Use, p *parsed) {
	if e.effect != Reads {
		u.raise(e.effect, "it changes how another program runs")
	}
	skip := min(e.skip, len(p.operands))
	argv := p.operands[skip:]
	switch {
	case p.unknown != "":
		u.Hidden = p.unknown
	case slices.ContainsFunc(p.operands[:skip], Arg.Unchecked), len(argv) > 0 && argv[0].Kind != Known:
		u.Hidden = "its name is not written out"
		u.NamedLater = !slices.ContainsFunc(p.operands, Arg.Unchecked)
	case len(argv) > 0 && strings.HasPrefix(argv[0].Text, "-"):
		u.Hidden = "a flag stands in the place of its name"
	case len(argv) > 0:
		start := Start{Argv: argv, Env: p.env}
		for _, f := range p.flags {
			if f.in(e.chdir) {
				start.Dirs = []Arg{f.value}
			}
		}
		u.Starts = append(u.Starts, start)
	}
}

func checkShell(u *Use, _ *parsed) { u.startShell() }

func checkAnything(u *Use, _ *parsed) { u.mayStartAnything() }

func checkEnv(u *Use, p *parsed) {
	if len(p.operands) > 0 && p.operands[0].is("-") {
		u.raise(Writes, "it clears the environment")
		p.operands = p.operands[1:]
	}
	for len(p.operands) > 0 && strings.Contains(p.operands[0].Text, "=") {
		p.env = append(p.env, p.operands[0])
		p.operands = p.operands[1:]
	}
}

func checkCommand(_ *Use, p *parsed) {
	if p.has("-v -V") {
		p.operands = nil
	}
}

// checkXargs adds to the command the arguments that xargs will read.
func checkXargs(_ *Use, p *parsed) {
	if len(p.operands) == 0 {
		p.operands = []Arg{{Text: "echo"}}
	}
	var marker *Arg
	appends := true
	for _, f := range p.flags {
		switch {
		case f.in("-I -i --replace"):
			marker, appends = &f.value, false
		case f.in("-L -l --max-lines"), f.in("-n --max-args") && !f.value.is("1"):
			appends = true // these cancel an earlier -I
		}
	}
	if marker != nil {
		p.operands = replaced(p.operands, marker.Text, Supplied)
		if marker.Kind != Known {
			p.doubt("the text that it replaces is not written out")
		}
	}
	if appends {
		p.operands = append(slices.Clip(p.operands), Arg{Kind: Supplied, Many: true})
	}
}

// replaced returns argv as it is known once a program puts its own text in place of marker, by default {}.
func replaced(argv []Arg, marker string, kind Kind) []Arg {
	if marker == "" {
		marker = "{}"
	}
	argv = slices.Clone(argv)
	for i, arg := range argv {
		if before, _, found := strings.Cut(arg.Text, marker); found {
			argv[i].Text, argv[i].Kind = before, Supplied
			if before == "" {
				argv[i].Kind = kind
			}
		}
	}
	return argv
}
