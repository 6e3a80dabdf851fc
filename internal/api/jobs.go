package api

import "time"

// The tools for jobs. [ToolExec] starts one.
const (
	ToolJobs      = "job_list"
	ToolJobOutput = "job_output"
	ToolJobInput  = "job_input"
	ToolJobWait   = "job_wait"
	ToolJobKill   = "job_kill"
)

// JobArgs are the [Args] of jobs and sessions.
type JobArgs struct {
	Background bool   `json:"background,omitempty"`
	TTY        bool   `json:"tty,omitempty"`
	TakesInput bool   `json:"input,omitempty"`
	Session    string `json:"session,omitempty"`
	// DirSession names a session that carries the directory alone. A request without a Cwd gets that directory
	// as its Cwd before it is decided.
	DirSession string `json:"dir_session,omitempty"`
	Carried    bool   `json:"carried,omitempty"` // the broker has set Cwd so

	Job string `json:"job,omitempty"`
	Offsets
	Follow bool     `json:"follow,omitempty"`
	Wait   Duration `json:"wait,omitempty"`
	Screen bool     `json:"screen,omitempty"`
	EOF    bool     `json:"eof,omitempty"`
}

// Offsets are places in a command's two outputs. They count bytes before any filter.
type Offsets struct {
	Stdout int64 `json:"offset,omitempty"`
	Stderr int64 `json:"stderr_offset,omitempty"`
}

func (a *JobArgs) field(name string) any {
	return map[string]any{
		"background": &a.Background, "tty": &a.TTY, "input": &a.TakesInput, "session": &a.Session,
		"job": &a.Job, "offset": &a.Stdout, "stderr_offset": &a.Stderr,
		"follow": &a.Follow, "wait": &a.Wait, "screen": &a.Screen, "eof": &a.EOF,
	}[name]
}

// jobParams are the parameters that [ToolExec] has for jobs and sessions.
func jobParams() []Param {
	return []Param{
		{"background", "background", "start it as a job, and return the job's id at once", false},
		{"tty", "tty", "give the job a terminal, which takes input", false},
		{"input", "i", "let the job take input", false},
		{"session", "session", "a name under which the shell's state carries over", false},
	}
}

func jobTools() []Tool {
	job := Param{"job", "", "the job's id", true}
	return []Tool{
		{Name: ToolJobs, Class: ClassJob, Command: "jobs",
			Help: "List your jobs on a conclave, with their state and the ports that they listen on."},
		{Name: ToolJobOutput, Class: ClassJob, Command: "job output",
			Help: "Read what a job has printed. The result tells the offsets to go on from.",
			Params: []Param{job,
				{"offset", "offset", "where in stdout to start; a negative one counts from the end", false},
				{"stderr_offset", "stderr-offset", "the same for stderr", false},
				{"wait", "wait", "if there is nothing new, wait for it this long, such as 10s", false},
				{"follow", "follow", "go on until the job ends", false},
				{"screen", "screen", "give a terminal's screen as plain text", false}}},
		{Name: ToolJobInput, Class: ClassJob, Command: "job input", Content: "what to type; a line ends in a line break",
			Help:   "Send input to a job that was started with a terminal, or to take input.",
			Params: []Param{job, {"eof", "eof", "end the job's input after this", false}}},
		{Name: ToolJobWait, Class: ClassJob, Command: "job wait",
			Help: "Wait until a job ends, and exit with its code.", Params: []Param{job}},
		{Name: ToolJobKill, Class: ClassJob, Command: "job kill",
			Help: "End a job and all its processes.", Params: []Param{job}},
	}
}

// The states of a job.
const (
	JobRunning = "running"
	JobExited  = "exited"
	JobKilled  = "killed" // by its agent, the operator or a limit; Message says which
)

// Job is a line that runs without a caller, or what a line left running.
type Job struct {
	ID        string    `json:"id"`
	Line      string    `json:"line"`
	State     string    `json:"state"`
	ExitCode  *int      `json:"exit_code"` // null while it runs
	Ports     []int     `json:"ports"`     // on which it listens
	StartedAt time.Time `json:"started_at"`
	Parent    string    `json:"parent,omitempty"` // the action that left it running; otherwise ID is its action's
	TTY       bool      `json:"tty,omitempty"`
	Message   string    `json:"message,omitempty"`
}

// JobResult is the part of a [Result] that tells of jobs and sessions.
type JobResult struct {
	Job  *Job     `json:"job,omitempty"`  // that the action started, left running or was about
	Next *Offsets `json:"next,omitempty"` // where the next job_output goes on
	More bool     `json:"more,omitempty"` // there is output after Next already

	Dir string `json:"dir,omitempty"` // that of the DirSession, unless that is the workspace

	Exited     bool `json:"exited,omitempty"`     // the line ended its session's shell
	Incomplete bool `json:"incomplete,omitempty"` // the line of a Partial request needs more text
	Detached   bool `json:"detached,omitempty"`   // the broker has let go of the action; another may take it
}

// Kept says that a command outlives its connection to the broker, and where.
type Kept struct {
	Grace  Duration `json:"grace"` // how long it is kept without a caller
	Daemon string   `json:"daemon,omitempty"`
	Boot   string   `json:"boot,omitempty"` // tells that daemon from itself after a restart
}

// Attach takes up a command again from the offsets that its caller has reached.
type Attach struct {
	Kept
	Offsets
}

// NamesJob reports whether the tool is about one job, whose id makes a conclave needless.
func (t Tool) NamesJob() bool { return t.Class == ClassJob && t.Name != ToolJobs }
