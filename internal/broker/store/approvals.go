package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"wardgate/internal/api"
)

const (
	// MaxPending is how many approvals one agent may have waiting.
	MaxPending = 100
	// MaxHeldText and MaxHeldBodies are how many bytes the open approvals of one agent may have, as requests
	// with their views and as bodies. All agents together may have heldShares times as much.
	MaxHeldText   = 32 << 20
	MaxHeldBodies = 512 << 20
	heldShares    = 4
	// UseWithin is how long an approval can still be used after it was given, if it would expire sooner.
	UseWithin = time.Hour
)

// Status is where an approval stands.
type Status string

// An approval starts as Pending. An Approved one can still be Withdrawn until it is used.
const (
	Pending   Status = "pending"
	Approved  Status = "approved"
	Denied    Status = "denied"
	Expired   Status = "expired"
	Withdrawn Status = "withdrawn"
)

// Errors about approvals.
var (
	ErrTooManyPending = fmt.Errorf("the agent already has %d requests waiting for approval", MaxPending)
	ErrTooMuchPending = errors.New("the requests that wait for approval take all the room that the agent may have")
	ErrUsed           = errors.New("the approval was used already")
)

// StatusError means that an approval's status rules out what was asked.
type StatusError struct{ Status Status }

func (e *StatusError) Error() string {
	if e.Status == Pending {
		return "the request is still waiting for approval"
	}
	return "the request is already " + string(e.Status)
}

// Approval is one request to an approver.
type Approval struct {
	ID        string // the action's id, unique across agents: check Agent before acting on it
	Agent     string
	Scope     api.Scope
	Status    Status
	Used      bool
	HumanOnly bool
	Created   time.Time
	Expires   time.Time // the end of the wait for an answer; once approved, of the time to use it
	Responded time.Time
	DecidedBy string
	Reason    string

	Request  json.RawMessage // what to resume; dropped once the approval is over, and left out of lists
	View     json.RawMessage // what the approver sees
	Brief    json.RawMessage // if set, what Pending returns in place of View; dropped with Request
	Grants   json.RawMessage // the narrow grants that it could yield
	BodySize int64

	body string // names the body's chunks
}

const approvalColumns = `id, agent, scope, status, used, human_only, created, expires, responded,
	decided_by, reason, body, body_size, grants`

// columns lists the fields that match approvalColumns, and then the view and the request.
func (a *Approval) columns() []any {
	return []any{
		&a.ID, &a.Agent, &a.Scope, &a.Status, &a.Used, &a.HumanOnly, stamp{&a.Created}, stamp{&a.Expires},
		stamp{&a.Responded}, &a.DecidedBy, &a.Reason, &a.body, &a.BodySize,
		(*[]byte)(&a.Grants), (*[]byte)(&a.View), (*[]byte)(&a.Request),
	}
}

// CreateApproval saves a as pending until a.Expires, with a body of at most api.MaxBody that may be nil.
// BodySize is that of the body, if it is known. It sets Status, Created and BodySize.
// An id that is taken, by any agent, gives ErrExists.
func (s *Store) CreateApproval(ctx context.Context, a *Approval, body io.Reader) (err error) {
	if err := s.read(ctx, func(q session) error { return q.checkNew(a) }); err != nil {
		return err // before the body is read
	}
	if err := s.CheckRoom(ctx, a.BodySize+a.textSize()); err != nil {
		return err
	}
	a.Status = Pending
	a.Created = s.now().UTC()
	a.body = randomHex(16)
	if body != nil {
		if a.BodySize, err = s.saveBody(ctx, a.body, body); err != nil {
			return err
		}
	}
	// If this fails, Expire removes the chunks.
	return s.write(ctx, areaState, func(tx *transaction) error {
		if err := tx.checkNew(a); err != nil {
			return err
		}
		tx.notify(approvalTopic(a.ID))
		return tx.exec(`INSERT INTO approvals (`+approvalColumns+`, shown, request, brief, held, digest)
			VALUES ($1, $2, $3, 'pending', FALSE, $4, $5, $6, 0, '', '', $7, $8, $9, $10, $11, $12, TRUE, '')`,
			a.ID, a.Agent, a.Scope, a.HumanOnly, a.Created, a.Expires, a.body, a.BodySize,
			[]byte(a.Grants), []byte(a.View), []byte(a.Request), []byte(a.Brief))
	})
}

// checkNew returns why a cannot be saved: its id is taken, or its agent has too many waiting.
func (q session) checkNew(a *Approval) error {
	var taken, pending int
	err := q.get(`SELECT (SELECT COUNT(*) FROM approvals WHERE id = $1),
		(SELECT COUNT(*) FROM approvals WHERE held AND agent = $2 AND status = 'pending' AND expires > $3)`,
		[]any{a.ID, a.Agent, q.store.now()}, &taken, &pending)
	switch {
	case err != nil:
		return err
	case taken > 0:
		return fmt.Errorf("approval %s %w", a.ID, ErrExists)
	case pending >= MaxPending:
		return ErrTooManyPending
	case a.BodySize+a.textSize() > LargeWrite:
		return q.checkHeld(a)
	}
	return nil
}

func (a *Approval) textSize() int64 { return int64(len(a.View) + len(a.Request)) }

const textSize = "COALESCE(LENGTH(shown), 0) + COALESCE(LENGTH(request), 0)"

// checkHeld lets an agent's first text pass whatever its size, which the limits of a line bound.
func (q session) checkHeld(a *Approval) error {
	var agent string
	var text, body, ownText, ownBodies, allText, allBodies int64
	err := q.each("SELECT agent, "+textSize+", body_size FROM approvals WHERE held AND expires > $1",
		[]any{q.store.now()}, []any{&agent, &text, &body}, func() error {
			allText, allBodies = allText+text, allBodies+body
			if agent == a.Agent {
				ownText, ownBodies = ownText+text, ownBodies+body
			}
			return nil
		})
	text = min(a.textSize(), MaxHeldText)
	if err == nil && (ownText+text > MaxHeldText || allText+text > heldShares*MaxHeldText ||
		ownBodies+a.BodySize > MaxHeldBodies || allBodies+a.BodySize > heldShares*MaxHeldBodies) {
		return ErrTooMuchPending
	}
	return err
}

// ApprovalSize is how many bytes [Store.Approval] would read. It is 0 if there is no such approval.
func (s *Store) ApprovalSize(ctx context.Context, id string) (size int64, err error) {
	err = s.get(ctx, "SELECT COALESCE(MAX("+textSize+"), 0) FROM approvals WHERE id = $1", []any{id}, &size)
	return size, err
}

// Approval returns one approval, or ErrNotFound.
func (s *Store) Approval(ctx context.Context, id string) (a *Approval, err error) {
	err = s.read(ctx, func(q session) error {
		a, err = q.approval(id)
		return err
	})
	return a, err
}

func (q session) approval(id string) (*Approval, error) {
	a := &Approval{}
	const query = "SELECT " + approvalColumns + ", shown, request FROM approvals WHERE id = $1"
	if err := q.get(query, []any{id}, a.columns()...); err != nil {
		return nil, err
	}
	switch {
	case a.Used || a.Expires.After(q.store.now()):
	case a.Status == Pending:
		a.Status, a.Responded = Expired, a.Expires // whether or not Expire has run
	case a.Status == Approved:
		a.Status = Expired
	}
	return a, nil
}

// Pending returns the approvals that wait for an answer, oldest first, each with any Brief as the View.
func (s *Store) Pending(ctx context.Context) ([]Approval, error) {
	return fetch(ctx, s, (*Approval).columns, "SELECT "+approvalColumns+`, COALESCE(brief, shown), NULL FROM approvals
		WHERE held AND status = 'pending' AND expires > $1 ORDER BY created, id`, s.now())
}

// PendingChildren returns the ids of the approvals that wait for an answer on behalf of a child action.
func (s *Store) PendingChildren(ctx context.Context) ([]string, error) {
	return fetch(ctx, s, oneColumn[string],
		"SELECT id FROM approvals WHERE held AND status = 'pending' AND expires > $1 AND id LIKE '%.%'", s.now())
}

// History returns the last approvals that stopped waiting, newest first. It leaves out a View of more than 64 KiB.
func (s *Store) History(ctx context.Context, limit int) ([]Approval, error) {
	const query = "SELECT " + approvalColumns +
		", CASE WHEN LENGTH(shown) <= 65536 THEN shown END, NULL FROM approvals WHERE "
	limit = max(limit, 0)
	over, err := fetch(ctx, s, (*Approval).columns, query+"responded > 0 ORDER BY responded DESC LIMIT $1", limit)
	if err != nil {
		return nil, err
	}
	lapsed, err := fetch(ctx, s, (*Approval).columns,
		query+"held AND status = 'pending' AND expires <= $1 ORDER BY expires DESC LIMIT $2", s.now(), limit)
	for _, a := range lapsed {
		a.Status, a.Responded = Expired, a.Expires // as Expire will have it
		over = append(over, a)
	}
	slices.SortStableFunc(over, func(a, b Approval) int { return b.Responded.Compare(a.Responded) })
	return over[:min(len(over), limit)], err
}

// Wait returns an approval once it is no longer pending, whichever broker decides it. It
// outlasts a database that is away, until expires, which is when the approval's time is up.
func (s *Store) Wait(ctx context.Context, id string, expires time.Time) (*Approval, error) {
	changed, stop := s.Watch(approvalTopic(id))
	defer stop()
	for {
		a, err := s.Approval(ctx, id)
		switch {
		case err == nil && a.Status == Pending:
			expires = a.Expires
		case !errors.Is(err, ErrUnavailable) || !expires.After(s.now()):
			return a, err
		}
		pause := expires.Sub(s.now())
		if err != nil {
			pause = min(pause, relistenAfter)
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
