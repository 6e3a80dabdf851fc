package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"wardgate/policy/paths"
)

// What programs print, in lower case, when a right is lacking.
const (
	privilegeWords = "operation not permitted|eperm"
	readOnlyWords  = "read-only file system|erofs"
	deniedWords    = "permission denied|eacces|" + privilegeWords + "|" + readOnlyWords
	missingWords   = "no such file|enoent"
	socketWords    = "socket|dial tcp|dial udp|dial unix|listen tcp|listen udp|connect:|connect to|connect eacces|" +
		"listen eacces|urlopen"
	resolverWords = "could not resolve|name resolution|eai_again|network is unreachable"
	refusedWords  = "couldn't connect|could not connect|failed to connect|unable to connect|" +
		"connection refused|econnrefused"
	loopbackWords = "localhost|127.0.0.1|::1"
	signalWords   = "kill|signal"
	terminalWords = " pty|(pty|openpty|forkpty|openpt|/dev/ptmx|/dev/pts|pseudo-terminal|pseudoterminal"
	sharedWords   = "semlock|sem_open|shm_open|" + shmDir
	nestingWords  = "no usable sandbox|--no-sandbox|new namespace|unshare failed|sandbox helper"
	memoryWords   = "out of memory|cannot allocate memory|memoryerror|memory exhausted|bad_alloc"
)

// NoNetworkAdvice is part of what [Pool.Explain] says of a command that lacked the network.
const NoNetworkAdvice = "this command had no network; an `egress` block on its conclave gives it listed hosts, " +
	"and `network: true` on its rule or its conclave gives it all, unless the daemon has sandbox.network: false"

const (
	networkSetting = "`network: true` on its rule or its conclave gives it, unless the daemon has sandbox.network: false"
	rootsAdvice    = "this command could use only its roots, $HOME and $TMPDIR; " +
		"filesystem.read_roots and write_roots on the daemon give more"
	readOnlyAdvice = "this command counts as read-only, so it could write only to $TMPDIR; " +
		"write with a redirect or a command that has side effects"
	addRootAdvice = "add it to filesystem.read_roots or write_roots on the daemon"
)

// fileTooLargeCode is the exit code of a command that passed RLIMIT_FSIZE, which prints no message.
const fileTooLargeCode = 128 + int(syscall.SIGXFSZ)

// Explain returns one line on which right a failed command probably lacked, and which setting
// gives it, or "". It goes by the exit code, and the end of what the command wrote to stderr.
func (p *Pool) Explain(code int, stderrTail []byte, rights Rights) string {
	text := string(stderrTail)
	reason := p.explainLimit(code, text, rights.Agent)
	const anyWords = deniedWords + "|" + missingWords + "|" + resolverWords + "|" + refusedWords + "|" +
		terminalWords + "|" + nestingWords + "|resource busy"
	if reason == "" && mentions(text, anyWords) {
		rules := p.ownRules(rights, 0)
		reason = p.backend.explain(denial{
			stderr:     text,
			rights:     rights,
			rules:      rules,
			shown:      p.shownInTmp(rights, rules),
			secrets:    p.config.Secrets,
			isolation:  p.Isolation(),
			unisolated: p.Enforces().Unisolated,
		})
	}
	if reason == "" {
		return ""
	}
	return "sandbox: " + reason
}

// mentions reports whether text holds one of words, which are separated by "|".
func mentions(text, words string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(strings.Split(words, "|"), func(word string) bool {
		return strings.Contains(text, word)
	})
}

func (p *Pool) explainLimit(code int, text, agent string) string {
	const raise = "; raise sandbox.%s on the daemon"
	const isFull = "%s holds over %d bytes, so files there can only be removed; " +
		"remove some, or raise sandbox.%s on the daemon"
	c := p.config
	var full fullFolders
	if code == killedCode || mentions(text, deniedWords) {
		full = p.usageOf(agent).state()
	}
	switch {
	case full&tmpIsFull != 0:
		return fmt.Sprintf(isFull, "$TMPDIR", c.tmpBytes(), "max_tmp_bytes")
	case full&homeIsFull != 0:
		return fmt.Sprintf(isFull, "$HOME", c.homeBytes(), "max_home_bytes")
	case c.MaxMemoryBytes > 0 && mentions(text, memoryWords):
		return fmt.Sprintf("a process may allocate %d bytes"+raise, c.MaxMemoryBytes, "max_memory_bytes")
	case c.MaxFileBytes > 0 && (code == fileTooLargeCode || mentions(text, "file too large|file size limit")):
		return fmt.Sprintf("a file may hold %d bytes"+raise, c.MaxFileBytes, "max_file_bytes")
	case c.MaxProcesses > 0 && mentions(text, "resource temporarily unavailable|cannot fork"):
		return fmt.Sprintf("there may be %d processes and threads"+raise, c.MaxProcesses, "max_processes")
	}
	return ""
}

// A denial is what a failed command printed, and what it was allowed.
type denial struct {
	stderr      string
	rights      Rights
	rules       pathRules
	shown       []string // see shownInTmp
	secrets     []string
	isolation   string
	unisolated  string // why isolation is none
	guest       bool   // the command ran in gVisor, where what it may not read is missing
	unixSockets bool   // the kernel can keep them inside the sandbox
}

// advice explains the last line that looks like a refusal by the kernel, or returns "".
func (d denial) advice() string {
	switch {
	case mentions(d.stderr, nestingWords):
		return "a command cannot make namespaces, and no setting changes that; turn the program's own sandbox off, " +
			"as Chromium's --no-sandbox does"
	case !d.rights.Network && mentions(d.stderr, resolverWords):
		return d.networkAdvice()
	case d.isolation == IsolationNone && mentions(d.stderr, terminalWords):
		return d.lacks("terminals")
	}
	last := ""
	for _, line := range slices.Backward(strings.Split(d.stderr, "\n")) {
		path := namedPath(line)
		if mentions(line, missingWords) && isVeiled(path, d.shown) || mentions(line, "resource busy") && d.isProtected(path) {
			return d.pathAdvice(path)
		}
		if d.guest && mentions(line, missingWords) && d.isHidden(path) {
			return d.pathAdvice(path)
		}
		if mentions(line, missingWords) && strings.Contains(line, "../") && d.hasVeiledParent() {
			return "the host's files beside a root below /tmp are hidden; if this one is outside the roots, " + addRootAdvice
		}
		if !mentions(line, deniedWords) || mentions(line, "(publickey") { // the second is a server's answer to ssh
			continue
		}
		if path != "" && !mentions(strings.ReplaceAll(line, path, ""), socketWords) {
			return d.pathAdvice(path)
		}
		if last == "" {
			last = line
		}
	}
	if last != "" {
		return d.callAdvice(last)
	}
	if d.rights.Network || !mentions(d.stderr, refusedWords) {
		return ""
	}
	return d.networkAdvice()
}

// callAdvice is for a refusal that names no path. A stack trace above its line may still name the call.
func (d denial) callAdvice(line string) string {
	switch {
	case mentions(line, "ulimit:|setrlimit|prlimit"):
		return "a command cannot raise a hard limit, and that on core files is 0; for a backtrace, run the program in gdb"
	case mentions(line, privilegeWords) && mentions(d.stderr, signalWords):
		return d.signalAdvice()
	case mentions(line, privilegeWords) && !mentions(line, "socket"):
		return "commands have no privileges, and can change modes, owners and times only where they can write. " +
			"Also, " + d.signalAdvice()
	case !d.rights.Network && !mentions(line, readOnlyWords) && mentions(d.stderr, socketWords):
		return d.socketAdvice()
	case d.isolation == IsolationNone && mentions(d.stderr, sharedWords):
		return d.lacks(shmDir)
	case d.isolation == IsolationNone && strings.HasSuffix(line, "[Errno 13] Permission denied"): // Python names a file
		return d.lacks("terminals, /dev/shm or loopback")
	case d.rights.ReadOnly:
		return "this command could read only its roots (filesystem.read_roots on the daemon gives more) and, " +
			"since it counts as read-only, write only to $TMPDIR"
	case d.isolation == IsolationNone:
		return "this command could use only its roots, $HOME and $TMPDIR (filesystem.read_roots and write_roots on " +
			"the daemon give more), and the network only with `network: true`. Also, " +
			d.lacks("/tmp, /dev/shm, terminals or loopback")
	}
	return rootsAdvice
}

// lacks names what a machine would have given.
func (d denial) lacks(what string) string {
	return fmt.Sprintf("commands here have no %s, which sandbox.isolation on the daemon gives; %s", what, d.unisolated)
}

func (d denial) signalAdvice() string {
	const sameRights = "a command can signal only the agent's commands that have the same rights"
	switch {
	case d.isolation != IsolationNamespaces:
		return sameRights + "; sandbox.isolation: namespaces on the daemon opens the agent's others, and nothing the host's"
	case d.rights.ReadOnly:
		return "this one counts as read-only, and so " + sameRights
	}
	return "a command can signal only the agent's own commands, and trace only those with the same rights; " +
		"no setting changes that"
}

func (d denial) networkAdvice() string {
	switch {
	case d.rights.ReadOnly || d.isolation == IsolationNone:
		return d.socketAdvice()
	case d.isolation == IsolationContainer:
		return "" // it has the container's network
	case mentions(d.stderr, loopbackWords) && !mentions(d.stderr, resolverWords):
		return "localhost is the agent's own, not the host's; for a server on the host, " + networkSetting
	}
	return NoNetworkAdvice
}

func (d denial) socketAdvice() string {
	switch {
	case d.rights.ReadOnly:
		return NoNetworkAdvice + ". Since it counts as read-only, it had no loopback either"
	case d.isolation == IsolationNone:
		return NoNetworkAdvice + ". Also, " + d.lacks("loopback")
	case d.isolation == IsolationContainer:
		return rootsAdvice
	case !d.unixSockets:
		return "on this kernel, a command without the network cannot make Unix sockets; " + networkSetting
	}
	return "this command could reach only the agent's own sockets, and not the host's network; " + networkSetting
}

func (d denial) hasVeiledParent() bool {
	return slices.ContainsFunc(slices.Concat(d.rights.Read, d.rights.Write), func(root string) bool {
		return isVeiled(filepath.Dir(root), d.shown)
	})
}

// isHidden reports whether a guest lacks this path whatever the host has there.
func (d denial) isHidden(path string) bool {
	shows := func(r pathRule) bool { return paths.Within(path, r.path) }
	return path != "" && !paths.Within(path, tmpDir, "/dev") && !slices.ContainsFunc(d.rules, shows)
}

func (d denial) isProtected(path string) bool {
	return slices.ContainsFunc(d.rules, func(r pathRule) bool {
		return r.origin == fromProtect && paths.Within(path, r.path)
	})
}

func (d denial) pathAdvice(path string) string {
	covering := slices.DeleteFunc(slices.Clone(d.rules), func(r pathRule) bool { return !paths.Within(path, r.path) })
	covered := func(is func(pathRule) bool) bool { return slices.ContainsFunc(covering, is) }
	inScratch := paths.Within(path, tmpDir, shmDir) && len(covering) == 0 && !isVeiled(path, d.shown)
	switch {
	case slices.Contains(d.secrets, path):
		return fmt.Sprintf("%q is the daemon's own; no setting opens it", path)
	case d.isProtected(path):
		return fmt.Sprintf("%q is obeyed outside the sandbox, and so is read-only for commands", path)
	case inScratch && d.isolation == IsolationNone:
		return fmt.Sprintf("%q is outside the roots; use $TMPDIR, since %s", path, d.lacks("/tmp or /dev/shm"))
	case inScratch && d.rights.ReadOnly && paths.Within(path, shmDir):
		return readOnlyAdvice
	case len(covering) == 0 && paths.Within(path, "/etc"):
		return fmt.Sprintf("%q may hold the host's secrets, or cannot be written; to read it, "+
			"add its folder to filesystem.read_roots on the daemon", path)
	case len(covering) == 0 && !inScratch:
		return fmt.Sprintf("%q is outside the roots; %s", path, addRootAdvice)
	case paths.Within(path, "/proc"):
		return fmt.Sprintf("%q belongs to the system or to a process with other rights; no setting opens it", path)
	case inScratch || covered(func(r pathRule) bool { return r.access != readAccess }):
		return fmt.Sprintf("the mode or owner of %q is in the way, and commands have no privileges; "+
			"sandbox.user on the daemon sets whom they run as", path)
	case d.rights.ReadOnly && covered(func(r pathRule) bool { return !r.optional() || r.origin == fromRepository }):
		return readOnlyAdvice
	}
	return fmt.Sprintf("%q cannot be written; add it to filesystem.write_roots on the daemon", path)
}

// namedPath returns the last absolute path in a message, leaving aside the program's own name.
func namedPath(line string) string {
	words := strings.FieldsFunc(line, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("'\"`‘’:,()", r)
	})
	for i, word := range slices.Backward(words) {
		if filepath.IsAbs(word) && (i > 0 || strings.Count(line, ": ") == 1) {
			return filepath.Clean(word)
		}
	}
	return ""
}
