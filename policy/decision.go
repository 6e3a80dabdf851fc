package policy

import (
	"slices"
	"strings"
	"time"
)

// Context is all that a decision depends on besides the policy and the action.
type Context struct {
	Tier      Tier      `json:"tier,omitempty"`
	Conclave  string    `json:"conclave,omitempty"`  // its name, for hints
	Workspace string    `json:"workspace,omitempty"` // absolute, with {agent} filled in; empty if not known
	Dir       string    `json:"dir,omitempty"`       // the caller's -C; a relative one starts from Workspace
	Roots     []string  `json:"roots,omitempty"`     // the daemon's roots; with none, Workspace is the root
	Home      string    `json:"home,omitempty"`      // the commands' HOME, which only the daemon knows
	TempDir   string    `json:"temp_dir,omitempty"`  // likewise their TMPDIR, which even a read-only one may write
	Now       time.Time `json:"now,omitzero"`
	// Grants are this agent's live grants for this conclave or endpoint, folder grants among them.
	Grants []Grant `json:"grants,omitempty"`
	// NoUndo says why the daemon cannot confine the action or take a checkpoint. See [Policy.Under].
	NoUndo string `json:"no_undo,omitempty"`
	// Session says that the line starts with the directory, variables and functions that an earlier one left.
	Session bool `json:"session,omitempty"`
	// NoProxy says why the daemon cannot give commands the proxy.
	NoProxy string `json:"no_proxy,omitempty"`
	// SkipGuardrails is set by the operator's flags, never by an agent.
	SkipGuardrails bool `json:"skip_guardrails,omitempty"`
}

// Folders lists the folders that c.Grants open.
func (c Context) Folders() []Folder {
	var folders []Folder
	for _, g := range c.Grants {
		if g.Folder != nil {
			folders = append(folders, *g.Folder)
		}
	}
	return folders
}

// Decision is the answer to one action. Its zero value denies.
type Decision struct {
	Verdict Verdict `json:"decision"`
	// Reason, Hint, Rule and Grant come from the first of the strictest segments.
	Reason   string            `json:"reason,omitempty"` // names the segment and the rule
	Hint     string            `json:"hint,omitempty"`   // what to type instead
	Rule     string            `json:"rule,omitempty"`   // its name, and file:line
	Grant    string            `json:"grant,omitempty"`  // the ID of a grant that answered an ask
	Segments []SegmentDecision `json:"segments,omitempty"`

	Risk        float64 `json:"risk"` // from 0 to 1
	SideEffects bool    `json:"side_effects,omitempty"`
	Network     bool    `json:"network,omitempty"`      // some segment has the network
	AutoApprove bool    `json:"auto_approve,omitempty"` // the tier or the mode answers an ask
	// Late says that some segment is decided only when it is reached. SideEffects and Network leave those out.
	Late bool `json:"late,omitempty"`
	// Veto is why the code-safety guardrail will stop the action even if it is approved.
	Veto *Refusal `json:"veto,omitempty"`

	Timeout   time.Duration `json:"timeout,omitempty"`
	Limits    []RateLimit   `json:"limits,omitempty"`    // one for each match of a limited rule; the caller counts them
	Dir       string        `json:"dir,omitempty"`       // where the line starts; for a tool, its path
	Workspace string        `json:"workspace,omitempty"` // as the broker names it, which may be through a symlink
	Template  bool          `json:"template,omitempty"`  // a template gave the verdict, and rules did not
}

// Err returns the refusal if d denies, and nil otherwise.
func (d *Decision) Err() error {
	if d.Verdict != Deny {
		return nil
	}
	return &Refusal{Reason: d.Reason, Hint: d.Hint}
}

// Starts reports whether the segment of that index is known to start a program.
func (d *Decision) Starts(index int) bool {
	i, found := d.find(index)
	return found && len(d.Segments[i].Programs) > 0
}

// Limited names the rule that sets one of d.Limits and, for a line, the first segment that it counts.
func (d *Decision) Limited(limit RateLimit) string {
	for _, s := range d.Segments {
		if slices.Contains(s.Terms, limit.Key) {
			return quote(s.Text) + ": " + limit.Rule
		}
	}
	return limit.Rule
}

// SegmentDecision is the answer to one simple command.
type SegmentDecision struct {
	Index  int    `json:"index"` // the segment's index in its Plan
	Text   string `json:"text"`
	Within string `json:"within,omitempty"` // what holds it, such as "$( ) in the function f"
	// Late says why it is decided only when it is reached. Its Verdict is then Allow, and gives it no rights.
	Late    string  `json:"late,omitempty"`
	Verdict Verdict `json:"decision"`
	Reason  string  `json:"reason,omitempty"`
	Hint    string  `json:"hint,omitempty"`
	Rule    string  `json:"rule,omitempty"`
	Grant   string  `json:"grant,omitempty"`
	Rights  Rights  `json:"rights"`
	Risk    float64 `json:"risk"`
	// WritesFile means that a redirect writes to a file, which it may do whatever the program's Rights.
	WritesFile bool `json:"writes_file,omitempty"`
	// Programs lists what the segment may start: its own program, then those behind wrappers.
	// AnyProgram stands for one that cannot be told.
	Programs []string `json:"programs,omitempty"`
	// Variables lists those outside allow_env that an approver is asked about.
	Variables []string `json:"variables,omitempty"`
	// Terms lists the keys of the rules whose ask, rate limit or timeout the segment is held to.
	Terms []string `json:"terms,omitempty"`
	// Counted is how many of its runs the line's Limits count. Any further one is late.
	Counted int `json:"counted,omitempty"`
}

// AnyProgram is the name of a program that a running command chooses.
const AnyProgram = "*"

// Rights are what the kernel lets a segment do, beyond reading.
type Rights struct {
	Write   bool `json:"write"`
	Network bool `json:"network"`
	// Proxy lets it reach hosts through the broker, as the conclave's egress says. It excludes Network.
	Proxy bool `json:"proxy,omitempty"`
	// HardenGit turns git's hooks and fsmonitor off, so that a planted file cannot borrow these rights.
	HardenGit bool `json:"harden_git,omitempty"`
}

func (r Rights) String() string {
	text := "read-only"
	if r.Write {
		text = "write"
	}
	if r.Network {
		text += ", network"
	}
	if r.Proxy {
		text += ", network by host"
	}
	return text
}

// Final is a segment as the conclave is about to start it, with every word expanded.
type Final struct {
	Index int      // the segment's index in its Plan
	Run   int      // which of its runs this is, from 1
	Argv  []string // empty for a bare redirect, and for the redirects of a compound command
	Env   []string // NAME=value: the variables of the line that reach the program
	Dir   string   // absolute, with symlinks resolved
	Opens []Open   // the files of its redirects
	// Resolve, if set, follows the symlinks of an absolute path. It serves ./program and options such as git -C.
	Resolve func(path string) (string, error)
}

// Open is a file that a redirect opens.
type Open struct {
	Path  string // absolute, or relative to the segment's directory
	Write bool
}

// Refusal says why something may not run, and what to type instead.
type Refusal struct {
	Reason string `json:"reason"`
	Hint   string `json:"hint,omitempty"`
	Late   bool   `json:"-"` // the segment is beyond what its line was granted, and the broker may decide it now
}

func (r *Refusal) Error() string { return strings.TrimSuffix(r.Reason+"; "+r.Hint, "; ") }
