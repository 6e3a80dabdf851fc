package wire

import (
	"context"
	"errors"
	"fmt"

	"wardgate/internal/api"
	"wardgate/policy"
	"wardgate/shell"
)

// The frames of a child's stream, which the daemon opens:
//
//	daemon                          broker
//	Child                ->
//	                     <-         Waiting..., Answer
//	Data..., End         <->        Data..., Notice..., Waiting..., End
//
// All but Child and Reset are under flow control.
const (
	KindChild   Kind = iota + 64 // JSON [Child]: opens a stream
	KindReset                    // the sender has forgotten the stream
	KindWaiting                  // JSON [api.Waiting], or null once the wait is over; also on the parent's stream
	KindAnswer                   // JSON [Answer]
	KindData                     // data
	KindNotice                   // JSON text for the parent's stderr
	KindEnd                      // JSON [Answer]: the sender has no more data; a Cause says that it broke off
)

const (
	// MaxChild is the size of the largest [Child], as JSON.
	MaxChild = 4 << 20
	// childBudget is what the open children of one link may weigh. Each weighs its size, or minChildWeight.
	childBudget    = 32 << 20
	minChildWeight = 8 << 10
	// childSlack is how many budgets the broker lets pass, since it closes a stream later than the daemon.
	childSlack = 4

	childBit = 1 << 63 // set in the streams that the daemon opens
)

// ErrTooManyChildren means that a link has as many children open as it can carry.
var ErrTooManyChildren = errors.New("the link to the broker has too many child actions open")

func (k Kind) childRule() (from side, least, most uint32) {
	switch k {
	case KindChild:
		return daemon, 1, MaxChild
	case KindReset:
		return broker | daemon, 0, 0
	case KindWaiting, KindData, KindEnd:
		return broker | daemon, 1, MaxData
	case KindAnswer, KindNotice:
		return broker, 1, MaxData
	}
	return 0, 0, 0
}

// isChildData reports whether frames of this kind are under flow control, and are sent without delay.
func (k Kind) isChildData() bool { return k >= KindWaiting && k <= KindEnd }

// Child is something that came up while an action ran, and that only the broker can decide.
// The broker takes the agent and the conclave from the parent's record.
type Child struct {
	Parent string `json:"parent"` // the id of an action that started on this conclave
	// Key tells the children of one parent apart. One that is raised again with the same Key and
	// content finds the approval that it asked for, on any broker.
	Key    string `json:"key,omitempty"`
	NoWait bool   `json:"no_wait,omitempty"` // refuse it rather than ask

	// One of these is set.
	Segment *Segment `json:"segment,omitempty"`
	Connect string   `json:"connect,omitempty"` // NAME:PORT

	Protected    *Protected `json:"protected,omitempty"`
	NoCheckpoint string     `json:"no_checkpoint,omitempty"` // why the parent could not be undone
}

// Segment is a late segment, with its final words.
type Segment struct {
	Argv  []shell.Text `json:"argv,omitempty"`
	Env   []shell.Text `json:"env,omitempty"`
	Dir   shell.Text   `json:"dir"`
	Opens []Open       `json:"opens,omitempty"`
	// Masked is the segment as a line without the values of the daemon's secret files, if it holds any.
	Masked shell.Text `json:"masked,omitempty"`

	Home    string `json:"home,omitempty"` // as in a [policy.Context]
	TempDir string `json:"temp_dir,omitempty"`
}

// Open is a [policy.Open] whose path may hold any bytes.
type Open struct {
	Path  shell.Text `json:"path"`
	Write bool       `json:"write,omitempty"`
}

// NewSegment is the inverse of [Segment.Final].
func NewSegment(final policy.Final) *Segment {
	s := &Segment{Argv: convert[shell.Text](final.Argv), Env: convert[shell.Text](final.Env), Dir: shell.Text(final.Dir)}
	for _, open := range final.Opens {
		s.Opens = append(s.Opens, Open{Path: shell.Text(open.Path), Write: open.Write})
	}
	return s
}

// Final returns the segment as the policy reads it.
func (s *Segment) Final() policy.Final {
	final := policy.Final{Argv: convert[string](s.Argv), Env: convert[string](s.Env), Dir: string(s.Dir)}
	for _, open := range s.Opens {
		final.Opens = append(final.Opens, policy.Open{Path: string(open.Path), Write: open.Write})
	}
	return final
}

func convert[To, From ~string](words []From) []To {
	converted := make([]To, len(words))
	for i, word := range words {
		converted[i] = To(word)
	}
	return converted
}

// Answer is the broker's word on a [Child]. Without a Cause, the child is allowed and on record.
type Answer struct {
	ID      string    `json:"id,omitempty"` // of its record
	Cause   api.Cause `json:"cause,omitempty"`
	Message string    `json:"message,omitempty"`

	Decision *policy.Decision `json:"decision,omitempty"` // on a Segment
	Gateway  bool             `json:"gateway,omitempty"`  // on a Connect: the broker itself answers, in plain HTTP
}

// Err returns the refusal, as an [*api.Error], or nil.
func (a Answer) Err() error {
	if a.Cause == "" {
		return nil
	}
	return a.Cause.Errorf("%s", a.Message)
}

// Raise sends a child to the broker. Its stream ends, at the latest, with ctx, and must be closed.
func (c *Conn) Raise(ctx context.Context, child *Child) (*Pipe, error) {
	f, err := encode(KindChild, child)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.lastID++
	id := c.lastID | childBit
	c.mu.Unlock()
	p, err := c.openPipe(ctx, id, len(f.payload), childBudget)
	if err != nil {
		return nil, err
	}
	if err := c.send(id, f); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// acceptChild opens the stream of a Child frame, and gives it to serve.
func (c *Conn) acceptChild(h header, payload []byte, serve func(*Pipe, *Child)) error {
	if h.stream&childBit == 0 {
		return fmt.Errorf("%w: a child on stream %d, which is the broker's to open", ErrProtocol, h.stream)
	}
	var child Child
	if err := decode(payload, &child); err != nil {
		return err
	}
	p, err := c.openPipe(context.Background(), h.stream, len(payload), childSlack*childBudget)
	if err == nil {
		serve(p, &child)
	}
	return err
}

func (c *Conn) openPipe(ctx context.Context, id uint64, size int, budget int64) (*Pipe, error) {
	weight := int64(max(size, minChildWeight))
	if c.children.Add(weight) > budget {
		c.children.Add(-weight)
		return nil, ErrTooManyChildren
	}
	s, err := c.open(ctx, id)
	if err != nil {
		c.children.Add(-weight)
		return nil, err
	}
	return &Pipe{stream: s, weight: weight}, nil
}

// Conn returns the link that carries the stream.
func (s *Stream) Conn() *Conn { return s.conn }

// Waiting tells the peer that a child waits for an approver or, with nil, that none does any more.
func (s *Stream) Waiting(w *api.Waiting) error { return s.sendMessage(KindWaiting, w) }

// DecodeWaiting reads the payload of a Waiting frame.
func DecodeWaiting(payload []byte) (w *api.Waiting, err error) {
	err = decode(payload, &w)
	return w, err
}

func (s *Stream) sendMessage(kind Kind, message any) error {
	f, err := encode(kind, message)
	if err != nil {
		return err
	}
	return s.Send(kind, f.payload)
}
