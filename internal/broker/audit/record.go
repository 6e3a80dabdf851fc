package audit

import (
	"encoding/json"
	"time"

	"wardgate/internal/api"
)

// Version is the format of the records that this program writes and verifies.
const Version = 1

// Phase says what a record is about.
type Phase string

// An action that runs leaves Start and End; one that does not leaves Refused. Either may follow Waiting.
const (
	Waiting Phase = "waiting" // an approver was asked
	Refused Phase = "refused" // the action did not start
	Start   Phase = "start"   // written before the action starts, at most once for an id
	End     Phase = "end"     // repeats the start record and adds the result
	Admin   Phase = "admin"   // an operator or the broker changed something; Tool names what
)

// Record is one entry of the log. The caller masks secrets in it.
type Record struct {
	// Append sets these.
	Version int       `json:"v"`
	Seq     int64     `json:"seq"`   // from 1, without gaps, across all brokers
	Chain   string    `json:"chain"` // the id of the signing key
	Prev    string    `json:"prev"`  // the hash of the chain's previous record
	Time    time.Time `json:"time"`

	Phase     Phase  `json:"phase"`
	ID        string `json:"id,omitempty"`     // the action's
	Parent    string `json:"parent,omitempty"` // the id of the action that raised this one
	Agent     string `json:"agent,omitempty"`
	Via       string `json:"via,omitempty"`      // cli, api, mcp, console
	Operator  string `json:"operator,omitempty"` // who made a change, or acted as the agent
	SourceIP  string `json:"source_ip,omitempty"`
	RequestID string `json:"request_id,omitempty"`

	Tool       string    `json:"tool,omitempty"`
	Scope      api.Scope `json:"scope,omitempty"`
	Dir        string    `json:"dir,omitempty"`
	Line       string    `json:"line,omitempty"`       // the line, a template's name, or what an operator did
	LineBytes  int       `json:"line_bytes,omitempty"` // these two are of the whole line, if Line is only its start
	LineDigest string    `json:"line_digest,omitempty"`
	Args       []string  `json:"args,omitempty"`     // a template's arguments
	Programs   []string  `json:"programs,omitempty"` // what the line may start, if some of it is masked
	Method     string    `json:"method,omitempty"`
	Path       string    `json:"path,omitempty"`      // of a request or a file
	Operation  string    `json:"operation,omitempty"` // of git or GraphQL; Args then has the refs of a push
	Upstream   string    `json:"upstream,omitempty"`

	Ruled      string          `json:"ruled,omitempty"` // what rules and tiers said, before any grant or approver
	Verdict    string          `json:"verdict,omitempty"`
	Reason     string          `json:"reason,omitempty"`
	Rule       string          `json:"rule,omitempty"`
	Grant      string          `json:"grant,omitempty"`
	Approver   string          `json:"approver,omitempty"`
	PolicyHash string          `json:"policy_hash,omitempty"`
	Tier       string          `json:"tier,omitempty"`
	Marks      []string        `json:"marks,omitempty"`  // such as the dangerous flags in force
	Narrow     json.RawMessage `json:"narrow,omitempty"` // the grants that would cover an approved action

	ExitCode     *int           `json:"exit_code,omitempty"`
	Status       int            `json:"status,omitempty"`  // of an HTTP response
	Failure      string         `json:"failure,omitempty"` // why the result is not the command's own
	Duration     time.Duration  `json:"duration_ns,omitempty"`
	InputBytes   int64          `json:"input_bytes,omitempty"`
	InputDigest  string         `json:"input_digest,omitempty"`
	OutputBytes  int64          `json:"output_bytes,omitempty"`
	OutputDigest string         `json:"output_digest,omitempty"` // of stdout, or a response's body
	StderrDigest string         `json:"stderr_digest,omitempty"`
	Redactions   map[string]int `json:"redactions,omitempty"`
	Score        float64        `json:"screen_score,omitempty"`
	Flagged      bool           `json:"flagged,omitempty"`
	api.Touched

	// Pruned, set by Prune alone, says that the records up to this Seq were removed for their age.
	Pruned int64 `json:"pruned,omitempty"`
}
