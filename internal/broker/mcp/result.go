package mcp

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
	"wardgate/internal/term"
)

const (
	// metaKey is where, in a result's _meta, a program finds the JSON API's reply without its output.
	// Structured content is only for a client that asks: many give the model that in place of the text.
	metaKey = "wardgate/reply"
	// maxNote bounds each of our own lines in a result.
	maxNote = 2 << 10
	// maxNamedChanges is how many of the paths that an action changed its result names.
	maxNamedChanges = 8

	allowed = "allow"
)

// message is a result as a model reads it: stdout by itself, then stderr, then what we have to say.
type message struct {
	content        []sdk.Content
	notes          []string
	stdout, stderr string
	cut            bool // those two are excerpts
}

func (m *message) note(text string) {
	if text != "" {
		m.notes = append(m.notes, "wardgate: "+term.Cut(inToolTerms(text), maxNote))
	}
}

func (m *message) addOutput(stdout, stderr string) {
	if !utf8.ValidString(stdout) || !utf8.ValidString(stderr) {
		m.note("bytes that are not UTF-8 are shown as \uFFFD; for the exact ones, use a command such as base64")
	}
	m.stdout, m.stderr = strings.ToValidUTF8(stdout, "\uFFFD"), strings.ToValidUTF8(stderr, "\uFFFD")
	if stdout != "" {
		m.content = append(m.content, &sdk.TextContent{Text: m.stdout})
	}
	if stderr != "" {
		m.content = append(m.content, &sdk.TextContent{Text: "stderr:\n" + m.stderr})
	}
}

// result always has structured content, which [Server.call] removes unless the client wants it.
func (m *message) result(result api.Result, head *api.Head) *sdk.CallToolResult {
	if len(m.notes) > 0 {
		m.content = append(m.content, &sdk.TextContent{Text: strings.Join(m.notes, "\n")})
	}
	return &sdk.CallToolResult{
		Meta:              sdk.Meta{metaKey: &api.Reply{Result: result, Head: head}},
		StructuredContent: &api.Reply{Result: result, Head: head, Stdout: m.stdout, Stderr: m.stderr, Truncated: m.cut},
		Content:           m.content,
		IsError:           result.ExitCode != 0,
	}
}

func failure(err error) *sdk.CallToolResult {
	var m message
	result := api.Failure(err)
	m.noteEnd(result, nil)
	return m.result(result, nil)
}

// present words what became of a call of that tool.
func (s *Server) present(agent, tool string, result api.Result, out *capture) *sdk.CallToolResult {
	var m message
	if tool != api.ToolRead || result.ExitCode != 0 || !m.addImage(&out.stdout) {
		stdout, stderr := out.stdout.text(), ownLinesInToolTerms(out.stderr.text())
		shownOut, shownErr, cut := excerpts(result.ID, stdout, stderr)
		m.cut = cut
		if cut {
			next := nextPage(result.ID, 0)
			if s.keep(agent, result.ID, stdout, stderr) != nil {
				next = "the broker has no room on its disk to keep it, so narrow the command"
			}
			// Claude Code cuts the middle out of a failure once more, and with it the excerpt's own line.
			m.note(fmt.Sprintf("the whole output has %d bytes: %s", len(stdout)+len(stderr), next))
		}
		m.addOutput(shownOut, shownErr)
	}
	m.noteState(tool, result)
	m.noteEnd(result, out.head)
	return m.result(result, out.head)
}

// noteState tells what the next call may need: the id for an undo, the directory, and where a job stands.
func (m *message) noteState(tool string, result api.Result) {
	if named := result.Changed[:min(len(result.Changed), maxNamedChanges)]; len(named) > 0 {
		changed := "action " + result.ID + " changed " + strings.Join(named, ", ")
		if more := len(result.Changed) - len(named) + result.ChangedMore; more > 0 {
			changed += fmt.Sprintf(" and %d more", more)
		}
		m.note(changed)
	}
	if result.Dir != "" {
		m.note("the directory is " + result.Dir)
	}
	if job := result.Job; job != nil && (api.ClassOf(tool) == api.ClassJob || job.ID == result.ID) {
		state := fmt.Sprintf("job %s: %s", job.ID, job.State)
		if job.ExitCode != nil {
			state += fmt.Sprintf(", exit code %d", *job.ExitCode)
		}
		if len(job.Ports) > 0 {
			state += fmt.Sprintf(", listening on %v", job.Ports)
		}
		m.note(state)
	}
	if next := result.Next; next != nil {
		m.note(fmt.Sprintf("go on from offset %d and stderr_offset %d", next.Stdout, next.Stderr))
	}
	if result.More {
		m.note("there is more output already")
	}
}

func (m *message) noteEnd(result api.Result, head *api.Head) {
	m.note(result.Message)
	for _, notice := range result.Notices {
		m.note(notice)
	}
	switch {
	case head != nil:
		m.note(fmt.Sprintf("status %d%s", head.Status, usefulHeaders(head.Header)))
	case result.Decision != nil && result.ExitCode == 0:
		m.note("it would run")
	case result.ExitCode != 0 || len(m.content) == 0:
		m.note(fmt.Sprintf("exit code %d", result.ExitCode))
	}
}

// usefulHeaders gives, one to a line, the headers of a response that a next request can depend on.
func usefulHeaders(header http.Header) (lines string) {
	words := []string{"link", "location", "etag", "retry", "page", "total", "next", "cursor", "remaining"}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		parts := strings.Split(strings.ToLower(name), "-")
		if slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(words, part) }) {
			lines += "\n" + name + ": " + strings.Join(header[name], ", ")
		}
	}
	return lines
}
