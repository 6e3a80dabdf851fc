package approval

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/term"
	"wardgate/policy"
)

const (
	// MaxShown is how much of a body or a diff a View holds.
	MaxShown = 256 << 10
	// maxBrief is how much of the line a list holds.
	maxBrief = 1 << 10
)

// View is everything that an approver is shown. Its texts are the agent's own, as they came:
// whoever displays one must keep it text, and make it visible.
type View struct {
	Agent string    `json:"agent"`
	Scope api.Scope `json:"scope"`
	Tool  string    `json:"tool"`
	Dir   string    `json:"dir,omitempty"`
	// Line is the whole command line, the method and URL, or the tool and its path.
	Line     string   `json:"line"`
	Template string   `json:"template,omitempty"`
	Args     []string `json:"args,omitempty"` // the template's

	// Parent and ParentLine name the action that raised this one while it ran.
	Parent     string `json:"parent,omitempty"`
	ParentLine string `json:"parent_line,omitempty"`

	Reason      string                   `json:"reason,omitempty"` // why it asks
	Rule        string                   `json:"rule,omitempty"`
	Segments    []policy.SegmentDecision `json:"segments,omitempty"`
	Risk        float64                  `json:"risk"`
	SideEffects bool                     `json:"side_effects"`
	Network     bool                     `json:"network"`

	Method  string      `json:"method,omitempty"`
	Path    string      `json:"path,omitempty"` // of a request or a file
	Query   string      `json:"query,omitempty"`
	Headers http.Header `json:"headers,omitempty"`

	Operation string       `json:"operation,omitempty"` // such as "git push"
	Refs      []policy.Ref `json:"refs,omitempty"`      // what a push moves
	Host      string       `json:"host,omitempty"`      // NAME:PORT, of a connection

	Body       string `json:"body,omitempty"` // a request's body, stdin, or a tool's content
	BodySize   int64  `json:"body_size,omitempty"`
	BodyDigest string `json:"body_digest,omitempty"`
	Diff       string `json:"diff,omitempty"`
	// Content is the agent's own text for a file, where Diff is shown in place of Body.
	Content string `json:"content,omitempty"`
	// Partial means that Body or Diff is only the start.
	Partial bool `json:"partial,omitempty"`
	// Masked means that a mask hides some of the text. The agent chooses what looks like a secret.
	Masked bool `json:"masked,omitempty"`

	Purpose string `json:"purpose,omitempty"` // the agent's own reason for asking
	Passage string `json:"passage,omitempty"` // the flagged text that tainted the agent
	Veto    string `json:"veto,omitempty"`    // why a guardrail will stop it even if it is approved
}

// SetBody shows the first MaxShown bytes of a body of that size, of which start holds more if there is more.
func (v *View) SetBody(start []byte, size int64) {
	v.Body, v.BodySize = string(start[:min(len(start), MaxShown)]), size
	v.Partial = len(start) > MaxShown
}

// Map returns a copy of v with f applied to each text that an agent or its output could have shaped.
func (v View) Map(f func(string) string) View {
	v.Args = slices.Clone(v.Args)
	v.Segments = slices.Clone(v.Segments)
	v.Headers = v.Headers.Clone()
	v.Refs = slices.Clone(v.Refs)
	texts := []*string{
		&v.Dir, &v.Line, &v.ParentLine, &v.Reason, &v.Path, &v.Query,
		&v.Body, &v.Diff, &v.Content, &v.Purpose, &v.Passage, &v.Veto,
	}
	texts = append(texts, &v.Host)
	for i := range v.Refs {
		texts = append(texts, &v.Refs[i].Name)
	}
	lists := [][]string{v.Args}
	for i := range v.Segments {
		s := &v.Segments[i]
		s.Programs = slices.Clone(s.Programs)
		texts = append(texts, &s.Text, &s.Within, &s.Reason, &s.Hint)
		lists = append(lists, s.Programs)
	}
	for _, list := range slices.AppendSeq(lists, maps.Values(v.Headers)) {
		for i := range list {
			texts = append(texts, &list[i])
		}
	}
	for _, text := range texts {
		*text = f(*text)
	}
	return v
}

// Mask is [View.Map] for a function that hides secrets, and notes whether it hid any.
func (v View) Mask(mask func(string) string) View {
	hid := false
	v = v.Map(func(text string) string {
		masked := mask(text)
		hid = hid || masked != text
		return masked
	})
	v.Masked = hid
	return v
}

// Brief is as much of v as a list shows, whatever its size.
func (v View) Brief() View {
	line := term.Cut(v.Line, maxBrief)
	return View{Agent: v.Agent, Scope: v.Scope, Tool: v.Tool, Line: line, Risk: v.Risk, Partial: true}
}

// Target sums v up in the three fields that the admin API and notifications have.
func (v View) Target() (endpoint, method, path string) {
	if v.Scope.Kind() == api.KindEndpoint {
		return v.Scope.Name(), v.Method, v.Path
	}
	endpoint = string(v.Scope)
	switch v.Tool {
	case api.ToolExec:
		command, _, _ := strings.Cut(strings.TrimSpace(v.Line), " ")
		return endpoint, "EXEC", command
	case api.ToolRun:
		return endpoint, "RUN", v.Template
	case api.ToolConnect:
		return endpoint, "CONNECT", v.Host
	}
	return endpoint, strings.ToUpper(v.Tool), v.Path
}

// String shows all of v as plain text. Each further line of a value is marked, so that no value
// can pass for another field.
func (v View) String() string {
	var b strings.Builder
	add := func(label, value string) {
		if value != "" {
			value = strings.ReplaceAll(term.Text(strings.TrimSuffix(value, "\n")), "\n", "\n         | ")
			fmt.Fprintf(&b, "%-10s %s\n", label, value)
		}
	}
	add("agent", v.Agent)
	add("where", string(v.Scope))
	add("directory", v.Dir)
	if v.Template != "" {
		add("template", fmt.Sprintf("%s %q", v.Template, v.Args))
	}
	add("action", v.Line)
	if v.Parent != "" {
		add("raised by", v.Parent+": "+v.ParentLine)
	}
	for _, ref := range v.Refs {
		add("ref", ref.Describe())
	}
	add("asks", v.Reason)
	add("rule", v.Rule)
	add("risk", fmt.Sprintf("%.2f", v.Risk))
	for _, s := range v.Segments {
		add("segment", fmt.Sprintf("%s (%s): %s", s.Answer(), s.May(), s.Placed()))
	}
	for _, name := range slices.Sorted(maps.Keys(v.Headers)) {
		add("header", name+": "+strings.Join(v.Headers[name], ", "))
	}
	add("purpose", v.Purpose)
	add("taint", v.Passage)
	add("veto", v.Veto)
	if v.BodySize > 0 {
		add("input", fmt.Sprintf("%d bytes, SHA-256 %s", v.BodySize, v.BodyDigest))
	}
	add("body", v.Body)
	add("diff", v.Diff)
	if v.Partial {
		add("note", fmt.Sprintf("only the first %d KiB are shown", MaxShown>>10))
	}
	return b.String()
}
