package mcp

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxShown is how much output one result holds. It is counted as JSON spells it, as that is how some clients
// give it to the model.
const maxShown = 28_000

func cost(r rune, size int) int {
	switch {
	case r == '\n' || r == '\t' || r == '\r' || r == '"' || r == '\\':
		return len(`\n`)
	case r < ' ':
		return len(`\u001b`)
	case r == utf8.RuneError:
		return len(`\ufffd`)
	}
	return size
}

// longestStart returns the length of the longest start of text that is within the budget, and what it costs.
func longestStart(text string, budget int) (n, spent int) {
	for n < len(text) {
		size, price := 1, 1
		if c := text[n]; c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' { // most bytes are none of these
			var r rune
			r, size = utf8.DecodeRuneInString(text[n:])
			price = cost(r, size)
		}
		if spent+price > budget {
			break
		}
		n, spent = n+size, spent+price
	}
	return n, spent
}

// headEnd returns where a head within the budget ends: after a whole line, unless that would halve it.
func headEnd(text string, budget int) int {
	n, _ := longestStart(text, budget)
	if line := strings.LastIndexByte(text[:n], '\n') + 1; n < len(text) && line > n/2 {
		return line
	}
	return n
}

// tailStart is like headEnd, from the other end.
func tailStart(text string, budget int) int {
	start := len(text)
	for start > 0 {
		r, size := utf8.DecodeLastRuneInString(text[:start])
		budget -= cost(r, size)
		if budget < 0 {
			break
		}
		start -= size
	}
	if line := strings.IndexByte(text[start:], '\n') + 1; start > 0 && line < (len(text)-start)/2 {
		return start + line
	}
	return start
}

// excerpts fits two outputs into maxShown together. Each gets at least half, if it needs that.
// The offsets that they name count through stdout, and then through stderr.
func excerpts(id, stdout, stderr string) (shownOut, shownErr string, cut bool) {
	errFits, forErr := longestStart(stderr, maxShown/2)
	outFits, forOut := longestStart(stdout, maxShown-forErr)
	if errFits == len(stderr) && outFits == len(stdout) {
		return stdout, stderr, false
	}
	shownOut, outCut := excerpt(id, stdout, 0, forOut)
	shownErr, errCut := excerpt(id, stderr, len(stdout), maxShown-forOut)
	return shownOut, shownErr, outCut || errCut
}

func excerpt(id, text string, offset, budget int) (shown string, cut bool) {
	if n, _ := longestStart(text, budget); n == len(text) {
		return text, false
	}
	end, start := headEnd(text, budget/2), tailStart(text, budget/2)
	first := 1 + strings.Count(text[:end], "\n")
	last := first + strings.Count(strings.TrimSuffix(text[end:start], "\n"), "\n")
	return fmt.Sprintf("%s\n[wardgate: %d bytes are left out here, in lines %d to %d. To read them: %s]\n%s",
		strings.TrimSuffix(text[:end], "\n"), start-end, first, last, nextPage(id, offset+end), text[start:]), true
}

func nextPage(id string, offset int) string {
	return fmt.Sprintf(`%s {"id": %q, "offset": %d}`, toolOutput, id, offset)
}
