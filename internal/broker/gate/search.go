package gate

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"wardgate/internal/api"
	"wardgate/internal/term"
)

const (
	// MaxPattern is the longest pattern or glob of search_files and find_files.
	MaxPattern = 4 << 10
	// maxMatchLine is how much of a matching line is shown, and matchLead how much of that comes before the match.
	maxMatchLine = 500
	matchLead    = 100
)

func checkSearch(req *api.Request) error {
	if req.Pattern == "" {
		return api.Usage.Errorf("the pattern is empty")
	}
	if max(len(req.Pattern), len(req.Glob)) > MaxPattern {
		return api.TooLarge.Errorf("a pattern is at most %d KiB", MaxPattern>>10)
	}
	if req.Tool == api.ToolFind {
		return nil
	}
	if _, err := regexp.Compile(req.Expression()); err != nil {
		return api.Usage.Errorf(`%v; to find a character such as ( itself, put \ before it`, err)
	}
	return nil
}

// search redacts a search's lines, keeps those that still match, and screens those.
// The daemon matches the real text, so nothing that the caller sees, in its history either, may depend on a line
// that is dropped: it could learn a redacted secret a guess at a time. So no finding blocks, and none is counted.
func (w *conclaveWork) search(ctx context.Context, t *task, call *daemonCall) error {
	redacting, screening := t.agent.Scan, t.agent.Scan
	redacting.Screen, redacting.RedactOnly = false, true
	screening.Off = true
	filter, output := t.filter.Begin(redacting), t.scan(ctx, screening)
	found := &matches{
		out:        output.stdout(t.out.Stdout()),
		expression: regexp.MustCompile(w.req.Expression()), // checkSearch has compiled it
		markers:    t.filter.Markers(),
	}
	if slices.ContainsFunc([]string{`\b`, `\B`, "(?"}, func(s string) bool { return strings.Contains(w.req.Pattern, s) }) {
		found.margin = 1
	}
	_, err := call.attach(t, filter.Writer(found), io.Discard)
	filtered := filter.End()
	report := output.End()
	output.sum()
	report.Findings = filtered.Findings // those of a log filter, which hides nothing
	t.noteFindings(ctx, report)
	if err == nil && t.result.ExitCode == 0 && !found.any {
		t.result.Notices = append(t.result.Notices, "no line matches")
	}
	return cmp.Or(output.stopped(report), filtered.Err, err)
}

// matches takes lines of path:number:text.
type matches struct {
	out        io.Writer
	expression *regexp.Regexp
	markers    []string
	margin     int // how far a match must stay from a marker: 1 if the pattern may look at its neighbours
	pending    []byte
	any        bool
}

func (m *matches) Write(p []byte) (int, error) {
	m.pending = append(m.pending, p...)
	whole := bytes.LastIndexByte(m.pending, '\n') + 1
	var kept bytes.Buffer
	for line := range strings.Lines(string(m.pending[:whole])) {
		kept.WriteString(m.shown(strings.TrimSuffix(line, "\n")))
	}
	m.pending = append(m.pending[:0], m.pending[whole:]...)
	if len(m.pending) > 8*api.MaxSearchedLine { // escapes and markers make a line longer
		return 0, api.Failed.Errorf("the conclave's answer has a line without an end")
	}
	if kept.Len() == 0 {
		return len(p), nil
	}
	m.any = true
	_, err := m.out.Write(kept.Bytes())
	return len(p), err
}

// shown returns the line as the caller gets it, or "".
func (m *matches) shown(line string) string {
	fields := strings.SplitN(line, ":", 3)
	text := fields[len(fields)-1]
	// A marker becomes as many line breaks, which end a match of ".*" and keep the offsets.
	visible := text
	for _, marker := range m.markers {
		visible = strings.ReplaceAll(visible, marker, strings.Repeat("\n", len(marker)))
	}
	if len(fields) == 3 && visible == text && len(text) <= maxMatchLine {
		return line + "\n"
	}
	for _, match := range m.expression.FindAllStringIndex(visible, maxMatchLine) {
		depends := visible[max(0, match[0]-m.margin):min(len(visible), match[1]+m.margin)]
		if len(fields) == 3 && !strings.Contains(depends, "\n") {
			return line[:len(line)-len(text)] + around(text, match[0]) + "\n"
		}
	}
	return ""
}

// around shortens a long line to the part about an offset.
func around(text string, offset int) string {
	if len(text) <= maxMatchLine || offset <= matchLead {
		return term.Cut(text, maxMatchLine)
	}
	start := offset - matchLead
	for start < offset && !utf8.RuneStart(text[start]) {
		start++
	}
	return "…" + term.Cut(text[start:], maxMatchLine)
}
