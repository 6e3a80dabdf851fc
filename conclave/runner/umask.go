package runner

import (
	"cmp"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
)

// daemonUmask is read once, before any goroutine can create a file, since reading it means setting it.
var daemonUmask = func() int {
	mask := syscall.Umask(0)
	syscall.Umask(mask)
	return mask
}()

func (s *interpreter) setUmask(args []string) (int, error) {
	flags, args, err := parseFlags(args, "pS")
	if err != nil {
		return 0, err
	}
	mask := daemonUmask
	if s.umask != nil {
		mask = *s.umask
	}
	if len(args) > 0 {
		var ok bool
		if mask, ok = parseUmask(args[0], mask); !ok {
			return s.fail(codeFailed, "umask: %s: invalid mode", args[0])
		}
		s.umask = &mask
	}
	text := fmt.Sprintf("%04o", mask)
	if flags.has('S') {
		rights := strings.ReplaceAll(fmt.Sprint(fs.FileMode(^mask&0o777)), "-", " ")
		text = "u=" + rights[1:4] + ",g=" + rights[4:7] + ",o=" + rights[7:]
		text = strings.ReplaceAll(text, " ", "")
	} else if len(args) > 0 {
		return 0, nil
	} else if flags.has('p') {
		text = "umask " + text
	}
	return s.print(text + "\n")
}

// parseUmask reads an octal mask, or clauses such as u=rwx,g-w that say what the old mask should allow.
func parseUmask(text string, old int) (mask int, ok bool) {
	if n, err := strconv.ParseUint(text, 8, 12); err == nil {
		return int(n) & 0o777, true
	}
	allowed := ^old & 0o777
	bits := func(letters, known string, values ...int) (sum int) {
		for _, letter := range letters {
			if at := strings.IndexRune(known, letter); at >= 0 {
				sum |= values[at]
			} else {
				return -1
			}
		}
		return sum
	}
	for clause := range strings.SplitSeq(text, ",") {
		at := strings.IndexAny(clause, "=+-")
		if at < 0 {
			return 0, false
		}
		who := bits(cmp.Or(clause[:at], "a"), "ugoa", 0o700, 0o070, 0o007, 0o777)
		what := bits(clause[at+1:], "rwx", 0o444, 0o222, 0o111)
		switch {
		case who < 0 || what < 0:
			return 0, false
		case clause[at] == '=':
			allowed = allowed&^who | who&what
		case clause[at] == '+':
			allowed |= who & what
		default:
			allowed &^= who & what
		}
	}
	return ^allowed & 0o777, true
}
