// Package api defines, once, what an agent and the broker say to each other: the request for
// an action, its result, the exit codes, and the frames that stream it. It checks nothing.
package api

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"time"
)

// The exit codes of an action that are ours. Any other is the command's own.
const (
	ExitUsage    = 2   // wrong call or syntax error
	ExitPending  = 75  // waiting for approval
	ExitTimeout  = 124 // timed out
	ExitSystem   = 125 // the system failed
	ExitRefused  = 126 // refused
	ExitNotFound = 127 // no such program
)

// Limits on what an agent sends and gets.
const (
	MaxJSONBody    = 2 << 20   // a request to the JSON API or MCP
	MaxBuffered    = 10 << 20  // output in a reply that is not streamed
	MaxInput       = 1 << 30   // stdin or a written file, unless max_input_bytes says otherwise
	MaxBody        = 100 << 20 // spooled input: a request's body, or the input of an action that asks
	MaxInlineInput = 64 << 10  // input that travels inside the request
)

// Request asks for one action. Identity is never part of it: that comes from the credential.
type Request struct {
	// ID is made by the caller. However often an ID is sent, its action starts at most once.
	ID       string `json:"id,omitempty"`
	Tool     string `json:"tool,omitempty"`
	Conclave string `json:"conclave,omitempty"`
	Args

	Timeout Duration `json:"timeout,omitempty"` // only shortens the configured one
	NoWait  bool     `json:"no_wait,omitempty"` // return Pending rather than wait for an approver
	DryRun  bool     `json:"dry_run,omitempty"` // decide, and do nothing
	Resume  bool     `json:"resume,omitempty"`  // carry on with the action of this ID, which asked for approval

	// Stdin, or a tool's content, comes as text, as bytes or as a stream. With StreamInput the
	// broker sends FrameInput when it wants the bytes, and the caller posts them to InputPath.
	Content     *string `json:"content,omitempty"`
	Bytes       []byte  `json:"content_base64,omitzero"`
	StreamInput bool    `json:"stream_input,omitempty"`
	InputSize   int64   `json:"input_size,omitempty"` // of the stream, if known: too much is refused unsent

	// Reattachable asks for FrameKept and FrameOffset. With what they tell, the caller can send the same ID
	// with Attach after its connection has broken.
	Reattachable bool    `json:"reattachable,omitempty"`
	Attach       *Attach `json:"attach,omitempty"`
	// Partial says that more text can follow: a line that is merely unfinished is Incomplete, and not recorded.
	Partial bool `json:"partial,omitempty"`
}

// NewID makes an action's id: 16 hex digits. The first six follow the clock, so that ids made
// together stay together in the audit log's index.
func NewID() string {
	var id [8]byte
	binary.BigEndian.PutUint32(id[:], uint32(time.Now().UnixMilli()/16)<<8)
	rand.Read(id[3:])
	return hex.EncodeToString(id[:])
}

// Args holds the arguments of every tool. Each tool in the table of tools names those it takes.
type Args struct {
	Command string   `json:"command,omitempty"` // the line, or a template's name
	Values  []string `json:"args,omitempty"`    // a template's arguments
	Cwd     string   `json:"cwd,omitempty"`

	Path       string `json:"path,omitempty"`
	StartLine  int    `json:"start_line,omitempty"` // from 1
	EndLine    int    `json:"end_line,omitempty"`   // inclusive
	Old        string `json:"old,omitempty"`
	New        string `json:"new,omitempty"`
	ReplaceAll bool   `json:"replace_all,omitempty"`

	Write    bool     `json:"write,omitempty"`
	Duration Duration `json:"duration,omitempty"`
	Reason   string   `json:"reason,omitempty"`

	Category string `json:"category,omitempty"`
	Name     string `json:"name,omitempty"`

	Method  string              `json:"method,omitempty"`
	Headers map[string][]string `json:"headers,omitempty"`

	SearchArgs
	JobArgs
	UndoArgs
}

// Duration is a time.Duration that reads and writes as text, such as "30s".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
