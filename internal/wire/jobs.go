package wire

import (
	"time"

	"wardgate/internal/api"
	"wardgate/internal/term"
)

// A line with a Grace outlives its stream, and a job has none. The broker reaches both by a Start of its own:
//
//	daemon                          broker
//	                     <-         Start (ToolAttach, or api.ToolJobOutput)
//	Position, Stdout..., Exit ->
//
// Apart from any stream, the daemon tells every broker of each job that starts or ends, and of each line that
// ends unheard. It repeats an end on each new link, until a broker has recorded it:
//
//	Job                  ->
//	                     <-         Settled
const (
	KindPosition Kind = iota + 12 // JSON [Position]: says where the output that follows begins
	KindJob                       // JSON [Job]
	KindSettled                   // the id of a Job whose end is on record
)

// jobRule is [Kind.rule] for the kinds above.
func (k Kind) jobRule() (from side, least, most uint32) {
	switch k {
	case KindPosition, KindJob:
		return daemon, 1, maxReport
	case KindSettled:
		return broker, 1, maxReport
	}
	return k.childRule()
}

// The tools that only a broker calls. Args.Job names the line or the job.
const (
	ToolAttach  = "attach"  // take over a line's output, from Args.Offsets, and its input
	ToolAbandon = "abandon" // end a line, as a Cancel on its stream would
	ToolFind    = "find"    // answer with Exit.Job, or for Args.Session with Exit.Path; else with api.NoSuch
	ToolForward = "forward" // join stdin and stdout to Port on the agent's loopback
)

// NewSession, as the Expect of a line, says that its session must not exist yet. Any other is its directory.
const NewSession = "new"

// The size of a job's terminal.
const (
	TerminalColumns = 120
	TerminalRows    = 40
)

// Lifetime is the part of a [Start] that concerns what outlives its stream.
type Lifetime struct {
	Grace      time.Duration `json:"grace,omitempty"`      // how long the line is kept once its link is lost
	Jobs       bool          `json:"jobs,omitempty"`       // the line, or what it leaves running, may become a job
	Background bool          `json:"background,omitempty"` // the line is a job from its start
	Holder     string        `json:"holder,omitempty"`     // stands for the caller's key, whose revocation ends a job

	// Owner is a random number for each caller that takes a line. With Rejoin, the daemon obeys only the latest.
	Owner  uint64 `json:"owner,omitempty"`
	Rejoin bool   `json:"rejoin,omitempty"`

	Lookback int64       `json:"lookback,omitempty"` // how much before Args.Offsets to send as well, for the filter
	Seen     api.Offsets `json:"seen,omitzero"`      // with Args.Wait, output before these is nothing new
	Port     int         `json:"port,omitempty"`
}

// Position opens the answer to an attach or to a reading of a job.
type Position struct {
	From api.Offsets `json:"from"`           // where the bytes that follow begin
	Show api.Offsets `json:"show"`           // where the caller's part of them begins
	Lost int64       `json:"lost,omitempty"` // bytes that were asked for, and are no longer kept
	TTY  bool        `json:"tty,omitempty"`

	// Input is the offset from which a line wants its input, or nil if it wants no more.
	Input *int64 `json:"input,omitempty"`
	// Timeout is at least as long as the line may still run.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Job is what a daemon tells of a job, or of a line that has no caller.
type Job struct {
	api.Job
	Agent   string `json:"agent"`
	Holder  string `json:"holder,omitempty"`
	Network bool   `json:"network,omitempty"` // it has the host's network
	IsLine  bool   `json:"is_line,omitempty"`

	// These are set once it has ended.
	Cause       api.Cause     `json:"cause,omitempty"`
	Duration    time.Duration `json:"duration,omitempty"`
	OutputBytes int64         `json:"output_bytes,omitempty"`
	Touched     api.Touched   `json:"touched,omitzero"` // by its line
}

// Running reports whether the job has not ended.
func (j *Job) Running() bool { return j.State == api.JobRunning }

// check keeps a daemon's word on a job within what a caller's process and a record can take for a code and a cause.
func (j *Job) check() {
	if j.Running() {
		j.ExitCode = nil
		return
	}
	exit := Exit{Code: -1, Cause: j.Cause}
	if j.ExitCode != nil {
		exit.Code = *j.ExitCode
	}
	exit.check()
	j.ExitCode, j.Cause = &exit.Code, exit.Cause
}

// maxJobText keeps a Job within maxReport, even in an Exit and where JSON spends six bytes on one.
const maxJobText = 1 << 10

// Brief cuts a job's line or message to what a [Job] may hold.
func Brief(text string) string { return term.Cut(text, maxJobText) }

// Report tells the broker of a job.
func (c *Conn) Report(job *Job) error {
	f, err := encode(KindJob, job)
	if err != nil {
		return err
	}
	return c.send(0, f)
}

// Settled tells the daemon that the end of a job is on record.
func (c *Conn) Settled(id string) error { return c.send(0, frame{KindSettled, []byte(id)}) }

// OnJob sets what takes each Job at the broker. It must be called before the link is served, and take must not block.
func (c *Conn) OnJob(take func(Job) error) {
	c.onJob = func(payload []byte) error {
		var job Job
		if err := decode(payload, &job); err != nil {
			return err
		}
		job.check()
		return take(job)
	}
}

// OnSettled is like [Conn.OnJob], for each Settled at the daemon.
func (c *Conn) OnSettled(take func(id string)) {
	c.onJob = func(payload []byte) error {
		take(string(payload))
		return nil
	}
}

// Position sends the first frame of an answer. It waits for what follows, as any small write does.
func (s *Stream) Position(position Position) error { return s.sendMessage(KindPosition, position) }

// Flush sends what small writes have left waiting.
func (s *Stream) Flush() error { return s.sendNow() }

// DecodePosition reads the payload of a Position frame.
func DecodePosition(payload []byte) (position Position, err error) {
	err = decode(payload, &position)
	return position, err
}
