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
	deniedWords  = "permission denied|operation not permitted|eacces|eperm|read-only file system|erofs"
	missingWords = "no such file|enoent"
	socketWords  = "socket|dial tcp|dial udp|listen tcp|listen udp|connect:|connect to|connect eacces|" +
		"listen eacces|urlopen"
	resolverWords = "could not resolve|couldn't connect|failed to connect|unable to connect|name resolution|" +
		"eai_again|network is unreachable"
	memoryWords = "out of memory|cannot allocate memory|memoryerror|memory exhausted|bad_alloc"
)

// NoNetworkAdvice is what [Pool.Explain] says of a command that lacked the network.
const NoNetworkAdvice = "this command had no network; an `egress` block on its conclave gives it listed hosts, " +
	"and `network: true` on its rule or its conclave gives it all, unless the daemon has sandbox.network: false"

const (
	rootsAdvice = "this command could use only its roots, $HOME and $TMPDIR; " +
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
	reason := p.explainLimit(code, string(stderrTail))
	if reason == "" {
		rules := p.rulesFor(rights)
		reason = p.backend.explain(denial{
			stderr:  string(stderrTail),
			rights:  rights,
			rules:   rules,
			shown:   p.shownInTmp(rights, rules),
			secrets: p.config.Secrets,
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

func (p *Pool) explainLimit(code int, text string) string {
	const raise = "; raise sandbox.%s on the daemon"
	c := p.config
	switch {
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
	stderr  string
	rights  Rights
	rules   pathRules
	shown   []string // see shownInTmp
	secrets []string
}

// advice explains the last line that looks like a refusal by the kernel, or returns "".
func (d denial) advice() string {
	if !d.rights.Network && mentions(d.stderr, resolverWords) {
		return NoNetworkAdvice
	}
	denied := false
	for _, line := range slices.Backward(strings.Split(d.stderr, "\n")) {
		if path := namedPath(line); mentions(line, missingWords) && isVeiled(path, d.shown) {
			return d.pathAdvice(path)
		}
		if !mentions(line, deniedWords) || mentions(line, "(publickey") { // the second is a server's answer to ssh
			continue
		}
		path := namedPath(line)
		if path != "" && !mentions(strings.ReplaceAll(line, path, ""), socketWords) {
			return d.pathAdvice(path)
		}
		denied = true
	}
	// With no path named, a stack trace above the error may still name the call.
	switch {
	case !denied:
		return ""
	case !d.rights.Network && mentions(d.stderr, socketWords):
		return NoNetworkAdvice
	case mentions(d.stderr, "semlock|sem_open|shm_open"):
		return "shared memory needs /dev/shm, which other programs use too; " +
			"use threads, or list it with the workspace in filesystem.write_roots on the daemon"
	case d.rights.ReadOnly:
		return "this command could read only its roots (filesystem.read_roots on the daemon gives more) and, " +
			"since it counts as read-only, write only to $TMPDIR"
	case !d.rights.Network:
		return rootsAdvice + "; it had no network either, which `network: true` at the broker gives"
	}
	return rootsAdvice
}

func (d denial) pathAdvice(path string) string {
	covering := slices.DeleteFunc(d.rules, func(r pathRule) bool { return !paths.Within(path, r.path) })
	switch {
	case slices.Contains(d.secrets, path):
		return fmt.Sprintf("%q is the daemon's own; no setting opens it", path)
	case len(covering) == 0 && paths.Within(path, tmpDir) && d.shown == nil:
		return fmt.Sprintf("%q is outside the roots; use $TMPDIR, or %s", path, addRootAdvice)
	case len(covering) == 0:
		return fmt.Sprintf("%q is outside the roots; %s", path, addRootAdvice)
	case paths.Within(path, "/proc"):
		return fmt.Sprintf("%q belongs to the system or to a process outside the sandbox; no setting opens it", path)
	case slices.ContainsFunc(covering, func(r pathRule) bool { return r.access != readAccess }):
		return fmt.Sprintf("the mode or owner of %q is in the way, and commands have no privileges; "+
			"sandbox.user on the daemon sets whom they run as", path)
	case d.rights.ReadOnly && slices.ContainsFunc(covering, func(r pathRule) bool { return !r.optional() }):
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
