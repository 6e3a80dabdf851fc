package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// What programs print, in lower case, when a right is lacking.
const (
	deniedWords   = "permission denied|operation not permitted|eacces|eperm"
	socketWords   = "socket|dial tcp|dial udp|listen tcp|listen udp|connect|urlopen|listen eacces"
	resolverWords = "could not resolve|couldn't connect|failed to connect|unable to connect|name resolution|eai_again|network is unreachable"
	memoryWords   = "out of memory|cannot allocate memory|memoryerror|memory exhausted|bad_alloc"
)

// Explain returns one line on which right a failed command probably lacked, and which setting
// gives it, or "". It goes by the end of what the command wrote to stderr.
func (p *Pool) Explain(stderrTail []byte, rights Rights) string {
	for _, line := range slices.Backward(strings.Split(string(stderrTail), "\n")) {
		if reason := p.explainLine(line, rights); reason != "" {
			return "sandbox: " + reason
		}
	}
	return ""
}

func (p *Pool) explainLine(line string, rights Rights) string {
	lower := strings.ToLower(strings.ReplaceAll(line, namedPath(line), "")) // a file may have any name
	says := func(words string) bool {
		return slices.ContainsFunc(strings.Split(words, "|"), func(word string) bool { return strings.Contains(lower, word) })
	}
	switch {
	case p.config.MaxMemoryBytes > 0 && says(memoryWords):
		return fmt.Sprintf("a process may allocate %d bytes; raise sandbox.max_memory_bytes on the daemon", p.config.MaxMemoryBytes)
	case p.config.MaxFileBytes > 0 && says("file too large|file size limit"):
		return fmt.Sprintf("a file may hold %d bytes; raise sandbox.max_file_bytes on the daemon", p.config.MaxFileBytes)
	case p.config.MaxProcesses > 0 && says("resource temporarily unavailable|cannot fork"):
		return fmt.Sprintf("there may be %d processes and threads; raise sandbox.max_processes on the daemon", p.config.MaxProcesses)
	case p.abi == 0:
		return ""
	case !rights.Network && (says(resolverWords) || says(deniedWords) && says(socketWords)):
		return "this command had no network; `network: true` on its rule or its conclave gives it, unless the daemon has sandbox.network: false"
	case says(deniedWords) && !says("(publickey"):
		return p.explainDenial(line, rights)
	}
	return ""
}

func (p *Pool) explainDenial(line string, rights Rights) string {
	const readOnly = "this command counts as read-only, so it could write only to $TMPDIR; write with a redirect or a command that has side effects"
	path := namedPath(line)
	covering := slices.DeleteFunc(p.grantsFor(rights), func(g grant) bool { return !within(path, g.path) })
	switch {
	case within(path, "/tmp") && len(covering) == 0:
		return fmt.Sprintf("%q is outside the roots; use $TMPDIR, or add it to filesystem.read_roots or write_roots on the daemon", path)
	case path != "" && len(covering) == 0:
		return fmt.Sprintf("%q is outside the roots; add it to filesystem.read_roots or write_roots on the daemon", path)
	case path == "" && rights.ReadOnly:
		return readOnly + ", and for a path outside the roots see filesystem.read_roots on the daemon"
	case path == "":
		return "this command could use only its roots, $HOME and $TMPDIR; filesystem.read_roots and write_roots on the daemon give more"
	case slices.ContainsFunc(covering, func(g grant) bool { return g.access != readAccess }):
		return fmt.Sprintf("the mode or owner of %q is in the way, and commands have no privileges; sandbox.user on the daemon sets whom they run as", path)
	case rights.ReadOnly && slices.ContainsFunc(covering, func(g grant) bool { return !g.origin.optional() }):
		return readOnly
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
