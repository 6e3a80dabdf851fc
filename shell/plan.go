package shell

// Limits on one line.
const (
	MaxLineBytes     = 1 << 20
	MaxSegments      = 1000
	MaxNesting       = 32
	MaxWords         = 100_000 // after expansion
	MaxExpandedBytes = 8 << 20
)

// Plan is a parsed line. It is plain JSON both ways and is not changed once built.
type Plan struct {
	Line string `json:"line"`
	Body List   `json:"body,omitempty"`
}

// List is pipelines that run one after another.
type List []Pipeline

// Join says how a pipeline depends on the exit code before it.
type Join string

// The joins. A pipeline after ";" or a newline has the zero value.
const (
	Always    Join = ""
	OnSuccess Join = "&&"
	OnFailure Join = "||"
)

// Pipeline is one command or several joined by pipes. Of several, each is a subshell:
// its cd and its variables do not last. "|&" is stored as a 2>&1 on the command before it.
type Pipeline struct {
	Join     Join       `json:"join,omitempty"`
	Negated  bool       `json:"negated,omitempty"`
	Timed    bool       `json:"timed,omitempty"` // after the keyword "time"
	Commands []*Command `json:"commands"`
}

// Kind says what a [Command] does.
type Kind string

// The kinds of command. Only Program starts a process.
const (
	Program  Kind = ""       // Words are the argv, the first a literal; Assigns reach this program only
	Assigner Kind = "assign" // no Words: Assigns set shell variables, and there may be only Redirects
	Export   Kind = "export" // no Words: Assigns are set and reach every later program

	// Builtins: Words[0] is the name.
	Cd       Kind = "cd"
	Pwd      Kind = "pwd"
	Exit     Kind = "exit"
	Set      Kind = "set" // the flags are in Options
	Break    Kind = "break"
	Continue Kind = "continue"
	Nothing  Kind = ":"

	// Compound commands.
	Group Kind = "group" // Body
	For   Kind = "for"   // Body, with Variable set to each expansion of Words
	If    Kind = "if"    // the first of Branches whose condition holds, else Body
)

// Command is a segment of the line, or a compound command that holds more of them.
type Command struct {
	Index     int        `json:"index"` // from 0, in the order of [Plan.Commands]
	Text      string     `json:"text"`  // as typed, without heredoc bodies; of a compound command, an outline
	Kind      Kind       `json:"kind,omitempty"`
	Assigns   []Assign   `json:"assigns,omitempty"`
	Words     []Word     `json:"words,omitempty"` // braces are already expanded
	Redirects []Redirect `json:"redirects,omitempty"`

	Options  map[Option]bool `json:"options,omitempty"`
	Variable string          `json:"variable,omitempty"`
	Branches []Branch        `json:"branches,omitempty"`
	Body     List            `json:"body,omitempty"`
}

// Option is a shell option that "set" turns on or off.
type Option string

// The options.
const (
	ErrExit  Option = "errexit"
	NoUnset  Option = "nounset"
	PipeFail Option = "pipefail"
)

// Branch is an "if" or an "elif".
type Branch struct {
	Cond List `json:"cond"`
	Then List `json:"then"`
}

// Assign is NAME=VALUE. NAME+=VALUE is stored as NAME=${NAME-}VALUE.
type Assign struct {
	Name  string `json:"name"`
	Value Word   `json:"value,omitempty"`
	Keep  bool   `json:"keep,omitempty"` // "export NAME": the value stays
}

// RedirectOp says what a [Redirect] puts on its descriptor.
type RedirectOp string

// The redirects. "&>f" is stored as ">f 2>&1", and /dev/stdin, /dev/stdout, /dev/stderr and
// /dev/fd/N as a Duplicate.
const (
	ReadFile   RedirectOp = "<"    // the file Target
	WriteFile  RedirectOp = ">"    // the file Target
	AppendFile RedirectOp = ">>"   // the file Target
	Null       RedirectOp = "null" // /dev/null
	Duplicate  RedirectOp = ">&"   // the descriptor From
	Close      RedirectOp = ">&-"  // nothing
	Document   RedirectOp = "<<"   // the text Target: a heredoc or a "<<<"
)

// MaxDescriptor is the highest descriptor that a redirect may name.
const MaxDescriptor = 9

// Redirect changes one descriptor of a command.
type Redirect struct {
	FD     int        `json:"fd"`
	Op     RedirectOp `json:"op"`
	Target Word       `json:"target,omitempty"`
	From   int        `json:"from,omitempty"`
}

// Writes reports whether the redirect opens a file for writing.
func (r Redirect) Writes() bool { return r.Op == WriteFile || r.Op == AppendFile }

// OpensFile reports whether the redirect opens the file that Target names.
func (r Redirect) OpensFile() bool { return r.Op == ReadFile || r.Writes() }
