package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
)

// What programs print, in lower case, when a right is lacking.
const (
	deniedWords   = "permission denied|operation not permitted|eacces|eperm"
	socketWords   = "socket|dial tcp|dial udp|listen tcp|listen udp|connect:|connect to|connect eacces|listen eacces|urlopen"
	resolverWords = "could not resolve|couldn't connect|failed to connect|unable to connect|name resolution|eai_again|network is unreachable"
	memoryWords   = "out of memory|cannot allocate memory|memoryerror|memory exhausted|bad_alloc"
)

const (
	noNetworkAdvice = "this command had no network; `network: true` on its rule or its conclave gives it, unless the daemon has sandbox.network: false"
	rootsAdvice     = "this command could use only its roots, $HOME and $TMPDIR; filesystem.read_roots and write_roots on the daemon give more"
	readOnlyAdvice  = "this command counts as read-only, so it could write only to $TMPDIR; write with a redirect or a command that has side effects"
)

// fileTooLargeCode is the exit code of a command that the kernel has ended, without a word, at its file size limit.
const fileTooLargeCode = 128 + int(syscall.SIGXFSZ)

// Explain returns one line on which right a failed command probably lacked, and which setting
// gives it, or "". It goes by the exit code, and the end of what the command wrote to stderr.
func (p *Pool) Explain(code int, stderrTail []byte, rights Rights) string {
	reason := p.explainLimit(code, string(stderrTail))
	if reason == "" && p.abi > 0 {
		reason = p.explainDenial(string(stderrTail), rights)
	}
	if reason == "" {
		return ""
	}
	return "sandbox: " + reason
}

func says(text, words string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(strings.Split(words, "|"), func(word string) bool { return strings.Contains(text, word) })
}

func (p *Pool) explainLimit(code int, text string) string {
	switch {
	case p.config.MaxMemoryBytes > 0 && says(text, memoryWords):
		return fmt.Sprintf("a process may allocate %d bytes; raise sandbox.max_memory_bytes on the daemon", p.config.MaxMemoryBytes)
	case p.config.MaxFileBytes > 0 && (code == fileTooLargeCode || says(text, "file too large|file size limit")):
		return fmt.Sprintf("a file may hold %d bytes; raise sandbox.max_file_bytes on the daemon", p.config.MaxFileBytes)
	case p.config.MaxProcesses > 0 && says(text, "resource temporarily unavailable|cannot fork"):
		return fmt.Sprintf("there may be %d processes and threads; raise sandbox.max_processes on the daemon", p.config.MaxProcesses)
	}
	return ""
}

func (p *Pool) explainDenial(text string, rights Rights) string {
	if !rights.Network && says(text, resolverWords) {
		return noNetworkAdvice
	}
	denied := false
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		if !says(line, deniedWords) || says(line, "(publickey") { // the second is a server's answer to ssh
			continue
		}
		path := namedPath(line)
		if path != "" && !says(strings.ReplaceAll(line, path, ""), socketWords) {
			return p.explainPath(path, rights)
		}
		denied = true
	}
	// With no path named, a stack trace above the error may still name the call.
	switch {
	case !denied:
		return ""
	case !rights.Network && says(text, socketWords):
		return noNetworkAdvice
	case says(text, "semlock|sem_open|shm_open"):
		return "shared memory needs /dev/shm, which other programs use too; use threads, or list it with the workspace in filesystem.write_roots on the daemon"
	case rights.ReadOnly:
		return "this command could read only its roots (filesystem.read_roots on the daemon gives more) and, since it counts as read-only, write only to $TMPDIR"
	case !rights.Network:
		return rootsAdvice + "; it had no network either, which `network: true` at the broker gives"
	}
	return rootsAdvice
}

func (p *Pool) explainPath(path string, rights Rights) string {
	covering := slices.DeleteFunc(p.grantsFor(rights), func(g grant) bool { return !Within(path, g.path) })
	switch {
	case slices.Contains(p.config.Secrets, path):
		return fmt.Sprintf("%q is the daemon's own; no setting opens it", path)
	case len(covering) == 0 && Within(path, "/tmp"):
		return fmt.Sprintf("%q is outside the roots; use $TMPDIR, or add it to filesystem.read_roots or write_roots on the daemon", path)
	case len(covering) == 0:
		return fmt.Sprintf("%q is outside the roots; add it to filesystem.read_roots or write_roots on the daemon", path)
	case Within(path, "/proc"):
		return fmt.Sprintf("%q belongs to the system or to a process outside the sandbox; no setting opens it", path)
	case slices.ContainsFunc(covering, func(g grant) bool { return g.access != readAccess }):
		return fmt.Sprintf("the mode or owner of %q is in the way, and commands have no privileges; sandbox.user on the daemon sets whom they run as", path)
	case rights.ReadOnly && slices.ContainsFunc(covering, func(g grant) bool { return !g.origin.optional() }):
		return readOnlyAdvice
	}
	return fmt.Sprintf("%q cannot be written; add it to filesystem.write_roots on the daemon", path)
}

// namedPath returns the last absolute path in a message, leaving aside the program's own name.
func namedPath(line string) string {
	words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`‘’:,()", r) })
	for i, word := range slices.Backward(words) {
		if filepath.IsAbs(word) && (i > 0 || strings.Count(line, ": ") == 1) {
			return filepath.Clean(word)
		}
	}
	return ""
}
