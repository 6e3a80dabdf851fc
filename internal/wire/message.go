package wire

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/policy"
	"wardgate/shell"
)

// AgentPlaceholder, in a workspace's path, gives each agent a workspace of its own.
const AgentPlaceholder = "{agent}"

// Hello describes a daemon. The broker may show it, and
// decides nothing by it that the daemon does not check again.
type Hello struct {
	ID   string `json:"id,omitempty"`   // tells it from other daemons of its name, and outlasts a restart
	Boot string `json:"boot,omitempty"` // new at each start
	// Dialler is the same on the links that a daemon makes, one after another, to one address.
	Dialler string `json:"dialler,omitempty"`

	Version   string   `json:"version"`
	Host      string   `json:"host,omitempty"`
	Workspace string   `json:"workspace"`       // used where the broker gives no cwd
	Roots     []string `json:"roots,omitempty"` // the read and write roots, if it sets any
	Sandbox   string   `json:"sandbox"`         // what its host enforces
	Lacks     []string `json:"lacks,omitempty"` // and what it does not

	// Undoable says that commands are confined and that checkpoints can be taken, as mode workspace needs.
	Undoable  bool   `json:"undoable,omitempty"`
	WhyNoUndo string `json:"why_no_undo,omitempty"` // such as "the daemon has no sandbox"
	NoProxy   string `json:"no_proxy,omitempty"`    // why commands cannot be given the proxy, and what would help
}

// NoUndo is the daemon's value for the field of that name in a [policy.Context].
func (h Hello) NoUndo() string {
	if h.Undoable {
		return ""
	}
	return cmp.Or(h.WhyNoUndo, "the daemon takes no checkpoints")
}

// Place returns where an agent works on this daemon, given the conclave's cwd, as a [policy.Context] wants it.
func (h Hello) Place(cwd, agent string) (workspace string, roots []string) {
	if cwd == "" {
		cwd = h.Workspace
	}
	workspace = ForAgent(cwd, agent)
	if len(h.Roots) > 0 {
		roots = append([]string{workspace}, h.Roots...)
	}
	return workspace, roots
}

// ForAgent fills in AgentPlaceholder. Whatever the agent's ID holds, it stays within one element of the path,
// and two agents never get the same one.
func ForAgent(path, agent string) string {
	name := url.PathEscape(agent)
	if strings.Trim(name, ".") == "" {
		name = "%" + name
	}
	return strings.ReplaceAll(path, AgentPlaceholder, name)
}

// Start is an action that the broker has decided, approved and recorded.
type Start struct {
	Daemon string `json:"-"` // if set, the hub sends it only to the daemon whose Hello has this ID

	ID    string   `json:"id"`
	Agent string   `json:"agent"`
	Tool  string   `json:"tool"`
	Args  api.Args `json:"args,omitzero"` // of a tool; exec and run need only Plan

	// Cwd is the conclave's cwd as it is configured: empty, or absolute with AgentPlaceholder still in it.
	Cwd       string            `json:"cwd,omitempty"`
	Plan      *shell.Plan       `json:"plan,omitempty"`
	Arguments *policy.Arguments `json:"arguments,omitempty"` // of a template that takes paths
	Decision  policy.Decision   `json:"decision,omitzero"`
	Context   policy.Context    `json:"context,omitzero"`

	Timeout   time.Duration `json:"timeout,omitempty"` // zero, here and for the two limits, leaves it to the daemon
	MaxInput  int64         `json:"max_input,omitempty"`
	MaxOutput int64         `json:"max_output,omitempty"`

	Preview bool     `json:"preview,omitempty"` // write the diff to stdout and change nothing
	Expect  string   `json:"expect,omitempty"`  // the preview's Digest: fail if the file has changed since
	Markers []string `json:"markers,omitempty"` // redaction markers, which a write may not put in place of real text
	Trace   bool     `json:"trace,omitempty"`   // asks for Spans
	NoWait  bool     `json:"no_wait,omitempty"` // the caller does not wait for an approver

	// MaskValues asks the daemon to send stand-ins for what its secret files hold; see scan.Masker.
	MaskValues bool `json:"mask_values,omitempty"`

	Lifetime
	History History `json:"history,omitzero"` // of changes and undo

	// The hub sets these. Policy is left out when it is that of the link's last Start that had one.
	Input      bool         `json:"input,omitempty"` // Stdin frames follow
	PolicyHash string       `json:"policy_hash,omitempty"`
	Policy     *policy.Spec `json:"policy,omitempty"`

	RTT    time.Duration `json:"rtt,omitempty"`    // set by [Conn.Start], to size the window for input
	Credit int           `json:"credit,omitempty"` // likewise: what the daemon may send beyond leastWindow
}

// Failed returns the end of an action that failed for this cause.
func Failed(cause api.Cause, message string) Exit {
	return Exit{Code: cause.ExitCode(), Cause: cause, Message: message}
}

// Exit is how an action ended.
type Exit struct {
	Code    int       `json:"code"`
	Cause   api.Cause `json:"cause,omitempty"`   // set if Code is ours, and not the command's own
	Message string    `json:"message,omitempty"` // for the caller's stderr
	Dropped int64     `json:"dropped,omitempty"` // bytes of output, with api.Cut
	Digest  string    `json:"digest,omitempty"`  // of the file as a preview found it
	Path    string    `json:"path,omitempty"`    // the resolved folder of request_folder_access
	Spans   []Span    `json:"spans,omitempty"`

	api.Touched
	Notices []string `json:"notices,omitempty"` // for the caller

	Job      *Job         `json:"job,omitempty"`      // that the action became, left running or was about
	Waiting  *api.Waiting `json:"waiting,omitempty"`  // with api.Pending: what that job waits for
	More     bool         `json:"more,omitempty"`     // a reading of a job left some output out
	Dir      string       `json:"dir,omitempty"`      // the new Cwd of the DirSession, if the line has changed it
	Exited   bool         `json:"exited,omitempty"`   // the line ended its session's shell
	Detached bool         `json:"detached,omitempty"` // the line goes on, with another caller
}

// Span times one phase or segment of an action, by the daemon's clock.
type Span struct {
	Name     string        `json:"name"`
	Start    time.Time     `json:"start"`
	Duration time.Duration `json:"duration"`
}

// These keep an Exit within maxReport, even where JSON spends six bytes on one.
const (
	maxMessage  = 4 << 10
	maxSpans    = 32
	maxSpanName = 48
)

func shorten(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return message[:maxMessage/2] + " ... " + message[len(message)-maxMessage/2:]
}

func (e Exit) trimmed() Exit {
	e.Message = shorten(e.Message)
	e.Touched = FitChanged(e.Touched)
	e.Notices = e.Notices[:min(len(e.Notices), maxNotices)]
	for i, notice := range e.Notices {
		e.Notices[i] = shorten(notice)
	}
	e.Spans = e.Spans[:min(len(e.Spans), maxSpans)]
	for i, span := range e.Spans {
		e.Spans[i].Name = span.Name[:min(len(span.Name), maxSpanName)]
	}
	return e
}

// DecodeExit reads the payload of an Exit frame. Whatever the daemon says, a failure never has code 0,
// and no code wraps round to 0 in the caller's process.
func DecodeExit(payload []byte) (Exit, error) {
	var e Exit
	if err := decode(payload, &e); err != nil {
		return Exit{}, err
	}
	e.check()
	return e.trimmed(), nil
}

func (e *Exit) check() {
	if e.Job != nil {
		e.Job.check()
	}
	switch e.Cause {
	case "", api.Usage, api.TimedOut, api.Cut, api.Refused, api.NotFound, api.NoSuch, api.Pending, api.Unknown:
	default:
		e.Cause = api.Failed // a cause such as api.Unavailable would tell the caller that it is safe to run it again
	}
	if e.Cause == api.Pending && e.Job == nil {
		e.Cause = api.Failed
	}
	if e.Cause != "" || e.Code < 0 || e.Code > 255 {
		e.Code = e.Cause.ExitCode()
	}
}
