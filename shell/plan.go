package shell

// Limits on one line.
const (
	MaxLineBytes      = 1 << 20
	MaxSegments       = 1000
	MaxScriptSegments = 20_000 // in a text that eval, source or trap brings
	MaxNesting        = 32
	MaxWords          = 100_000 // after expansion
	MaxExpandedBytes  = 8 << 20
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
	Join      Join       `json:"join,omitempty"`
	Negated   bool       `json:"negated,omitempty"`
	Timed     bool       `json:"timed,omitempty"`      // after the keyword "time"
	PosixTime bool       `json:"posix_time,omitempty"` // "time -p"
	NewLine   bool       `json:"new_line,omitempty"`   // bash reads it only after running the pipelines before it
	Commands  []*Command `json:"commands"`
}

// Kind says what a [Command] does.
type Kind string

// The kinds of command. Only a Simple one starts a process.
const (
	// Simple is a function, a builtin or a program, with Words as its argv and Assigns as its variables.
	// Without Words, its Assigns set shell variables.
	Simple Kind = ""

	Arithmetic  Kind = "(("       // Words[0] is the expression
	Conditional Kind = "[["       // Test
	Group       Kind = "group"    // Body
	Subshell    Kind = "subshell" // Body
	Background  Kind = "&"        // Body
	Function    Kind = "function" // defines Name as Body, which is one command
	For         Kind = "for"      // Body, with Name set to each expansion of Words
	CountedFor  Kind = "for(("    // Body; Words are the three expressions
	While       Kind = "while"    // Branches[0]
	Until       Kind = "until"    // Branches[0]
	If          Kind = "if"       // the first of Branches whose condition holds, else Body
	Case        Kind = "case"     // those of Branches that match Words[0]
)

// Command is a segment of the line, or a compound command that holds more of them.
type Command struct {
	Index     int        `json:"index"` // from 0, in the order of [Plan.Commands]
	Text      string     `json:"text"`  // as typed, without heredoc bodies; of a compound command, an outline
	Line      int        `json:"line,omitempty"`
	Kind      Kind       `json:"kind,omitempty"`
	Assigns   []Assign   `json:"assigns,omitempty"`
	Words     []Word     `json:"words,omitempty"` // braces are already expanded
	Redirects []Redirect `json:"redirects,omitempty"`
	ExtGlob   bool       `json:"extglob,omitempty"` // without shopt extglob, one of its words is a syntax error

	Name     string   `json:"name,omitempty"`
	Source   string   `json:"source,omitempty"` // a function's body as typed, for export -f and declare -f
	Test     *Test    `json:"test,omitempty"`
	Branches []Branch `json:"branches,omitempty"`
	Body     List     `json:"body,omitempty"`
}

// Program returns the name of a simple command, if its text shows that.
func (c *Command) Program() (name string, shown bool) {
	if c.Kind != Simple || len(c.Words) == 0 {
		return "", false
	}
	return c.Words[0].Literal()
}

// Branch is an "if" or an "elif", the inside of a "while", or an item of a "case".
type Branch struct {
	Cond     List   `json:"cond,omitempty"`
	Patterns []Word `json:"patterns,omitempty"`
	Then     List   `json:"then,omitempty"`
	End      string `json:"end,omitempty"` // one of  ;;  ;&  ;;&
}

// Test is an expression of [[ ]]. The operators !, && and || have Tests, and the others have Words.
type Test struct {
	Op    string `json:"op"`
	Words []Word `json:"words,omitempty"`
	Tests []Test `json:"tests,omitempty"`
}

// Assign is Name=Value, Name[Index]=Value or Name=(Elements), each also with "+=".
type Assign struct {
	Name     string    `json:"name"`
	Append   bool      `json:"append,omitempty"`
	Index    Word      `json:"index,omitempty"`
	Value    Word      `json:"value,omitempty"`
	Array    bool      `json:"array,omitempty"`
	Elements []Element `json:"elements,omitempty"`
}

// Element is Value or [Index]=Value.
type Element struct {
	Index Word `json:"index,omitempty"`
	Value Word `json:"value,omitempty"`
}

// RedirectOp says what a [Redirect] puts on its descriptor.
type RedirectOp string

// The redirects. "&>f" is stored as ">f 2>&1", and /dev/stdin, /dev/stdout, /dev/stderr and
// /dev/fd/N as a Duplicate.
const (
	ReadFile     RedirectOp = "<"    // the file Target
	WriteFile    RedirectOp = ">"    // the file Target
	ClobberFile  RedirectOp = ">|"   // the file Target, even under set -C
	AppendFile   RedirectOp = ">>"   // the file Target
	UpdateFile   RedirectOp = "<>"   // the file Target
	Null         RedirectOp = "null" // /dev/null
	Duplicate    RedirectOp = ">&"   // the descriptor From
	Close        RedirectOp = ">&-"  // nothing
	DuplicateIn  RedirectOp = "<&$"  // what "<&" comes to once Target is expanded: see [Redirect.Duplicated]
	DuplicateOut RedirectOp = ">&$"  // likewise for ">&"
	Document     RedirectOp = "<<"   // the text Target: a heredoc or a "<<<"
)

// MaxDescriptor is the highest descriptor that a redirect may name.
const MaxDescriptor = 255

// Redirect changes one descriptor of a command.
type Redirect struct {
	FD       int        `json:"fd"`
	Variable string     `json:"variable,omitempty"` // of {name}>file, which holds the descriptor in place of FD
	Op       RedirectOp `json:"op"`
	Target   Word       `json:"target,omitempty"`
	From     int        `json:"from,omitempty"`
}

// Writes reports whether the redirect opens a file for writing.
func (r Redirect) Writes() bool {
	return r.Op == WriteFile || r.Op == ClobberFile || r.Op == AppendFile || r.Op == UpdateFile
}

// OpensFile reports whether the redirect opens the file that Target names.
func (r Redirect) OpensFile() bool { return r.Op == ReadFile || r.Writes() }
