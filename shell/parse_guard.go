package shell

import (
	"io"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// mvdan/sh's parser has no limits of its own, so the reader that feeds it stops it with an error.
const (
	// maxParserFrames is far more stack than a line within [MaxNesting] needs.
	maxParserFrames = 64 * MaxNesting
	// depthInterval is how many bytes the parser reads between two looks at its stack.
	depthInterval = 1 << 10
	// maxOperators is far more than [MaxSegments] need. The parser spends up to 600 bytes on each.
	maxOperators = 50_000
	operators    = "\n;|&(`$<>"
)

// parseGuarded parses source within bounds on stack and memory.
func parseGuarded(parser *syntax.Parser, source string) (*syntax.File, error) {
	r := &guardedReader{source: source}
	if mayExceedOperators(source) {
		textSites := textCallSites()
		count := 0
		r.afterOperator = func(site callSite) error {
			if !textSites[site] {
				count++
			}
			if count > maxOperators {
				return &LimitError{"operators and variables in its segments", maxOperators}
			}
			return nil
		}
	}
	return parser.Parse(r, "")
}

func mayExceedOperators(source string) bool {
	if len(source) <= maxOperators {
		return false
	}
	count := 0
	for _, operator := range operators {
		count += strings.Count(source, string(operator))
	}
	return count > maxOperators
}

type guardedReader struct {
	source          string
	read, depthSeen int // offsets in source

	// afterOperator, if set, makes each read end at an operator's character, and is called on the next read.
	afterOperator func(callSite) error
}

// A callSite is the place in the parser that asks for more input, as its innermost return addresses.
type callSite [3]uintptr

func (r *guardedReader) Read(buf []byte) (int, error) {
	if r.read == len(r.source) {
		return 0, io.EOF
	}
	if r.read-r.depthSeen >= depthInterval {
		r.depthSeen = r.read
		var frame [1]uintptr
		if runtime.Callers(maxParserFrames, frame[:]) > 0 {
			return 0, tooDeep()
		}
	}
	next := r.source[r.read:min(r.read+len(buf), len(r.source))]
	if r.afterOperator != nil {
		if r.read > 0 && strings.IndexByte(operators, r.source[r.read-1]) >= 0 {
			var site callSite
			runtime.Callers(2, site[:]) // from the caller of Read
			if err := r.afterOperator(site); err != nil {
				return 0, err
			}
		}
		if i := strings.IndexAny(next, operators); i >= 0 {
			next = next[:i+1]
		}
	}
	r.read += len(next)
	return copy(buf, next), nil
}

// textCallSites returns the places from which the parser reads on after it has taken an operator's character as
// plain text: in quotes, a heredoc, a comment or after a backslash. Such text is cheap whatever it holds. The
// parser has no method that tells, so the places are learnt from a sample. Any other place counts as an operator.
var textCallSites = sync.OnceValue(func() map[callSite]bool {
	const text = ";\n;\\;\n"
	const quoted = `a \; '` + text + `' $'` + text + `' "` + text + `" `
	const sample = quoted + "<<E <<'E' <<-E <<-'E' #;.\n" + text + "E\n" + text + "E\n" + text + "E\n" + text + "E\n"
	sites := map[callSite]bool{}
	r := &guardedReader{source: sample}
	r.afterOperator = func(site callSite) error {
		if strings.HasSuffix(strings.TrimSuffix(sample[:r.read], "\n"), ";") {
			sites[site] = true
		}
		return nil
	}
	_, _ = syntax.NewParser().Parse(r, "") // the sample is valid
	return sites
})
