package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Cause says why an action did not simply run to its end. It is empty when it did.
type Cause string

// The causes.
const (
	Usage       Cause = "usage"        // a wrong call
	Syntax      Cause = "syntax"       // a line that does not parse
	NoSuch      Cause = "unknown_name" // no such conclave, endpoint or action
	TooLarge    Cause = "too_large"    // input past a limit
	Refused     Cause = "refused"      // by policy, tier, approver, guardrail or filter
	Expired     Cause = "expired"      // no approver answered
	RateLimited Cause = "rate_limited"
	Pending     Cause = "pending" // waiting for an approver
	TimedOut    Cause = "timeout"
	NotFound    Cause = "not_found"   // no such program
	Unavailable Cause = "unavailable" // it did not start, and may be tried again
	Upstream    Cause = "upstream"    // an endpoint's server failed
	Cut         Cause = "output_cut"
	Corrupted   Cause = "output_corrupted" // a filter changed output that is not text
	Unknown     Cause = "outcome_unknown"
	Failed      Cause = "failed"
)

// forms gives a cause as a result's action, an HTTP status and an exit code.
func (c Cause) forms() (action string, status, exit int) {
	switch c {
	case Usage:
		return "deny", http.StatusBadRequest, ExitUsage
	case Syntax:
		return "deny", http.StatusForbidden, ExitUsage
	case NoSuch:
		return "error", http.StatusNotFound, ExitUsage
	case TooLarge:
		return "deny", http.StatusRequestEntityTooLarge, ExitRefused
	case Refused:
		return "deny", http.StatusForbidden, ExitRefused
	case Expired:
		return "deny", http.StatusGatewayTimeout, ExitRefused
	case RateLimited:
		return "rate_limited", http.StatusTooManyRequests, ExitRefused
	case Pending:
		return "pending", http.StatusAccepted, ExitPending
	case TimedOut:
		return "error", http.StatusGatewayTimeout, ExitTimeout
	case NotFound:
		return "error", http.StatusInternalServerError, ExitNotFound
	case Unavailable:
		return "error", http.StatusServiceUnavailable, ExitSystem
	case Upstream:
		return "error", http.StatusBadGateway, ExitSystem
	}
	return "error", http.StatusInternalServerError, ExitSystem
}

// ExitCode returns the exit code that stands for c.
func (c Cause) ExitCode() int {
	_, _, exit := c.forms()
	return exit
}

// Error is the one type of failure, from the daemon to the CLI: a cause, and a message fit for the agent.
type Error struct {
	Cause      Cause
	Message    string
	RetryAfter int // seconds
	Status     int // the HTTP status, if it is not the cause's usual one
	// Err is the error behind it. It may name internal hosts or quote an upstream, so it is not sent.
	Err error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an [Error] with this cause. It wraps the operand of a %w.
func (c Cause) Errorf(format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Cause: c, Message: err.Error(), Err: errors.Unwrap(err)}
}

// Result is how an action ended.
type Result struct {
	ID         string   `json:"id,omitempty"`
	Action     string   `json:"action"` // allow, deny, pending, rate_limited or error; ask, in a dry run
	Cause      Cause    `json:"cause,omitempty"`
	Message    string   `json:"message,omitempty"`
	ExitCode   int      `json:"exit_code"`
	Status     int      `json:"status,omitempty"` // the HTTP status that goes with Cause
	RetryAfter int      `json:"retry_after,omitempty"`
	Notices    []string `json:"notices,omitempty"` // redactions and flags
	Screen     *Screen  `json:"screen,omitempty"`
	Approval   *Waiting `json:"approval,omitempty"`
	Receipt    *Receipt `json:"receipt,omitempty"`

	JobResult
	Touched

	Decision json.RawMessage `json:"decision,omitempty"` // of a dry run
}

// Fail makes err the result's end.
func (r *Result) Fail(err *Error) {
	r.Action, r.Status, r.ExitCode = err.Cause.forms()
	r.Status = cmp.Or(err.Status, r.Status)
	r.Cause, r.Message = err.Cause, err.Message
	r.RetryAfter = err.RetryAfter
}

// Failure is the result of an action that err kept from running. Unless err is an [Error], the system failed.
func Failure(err error) (result Result) {
	known, ok := errors.AsType[*Error](err)
	if !ok {
		known = Failed.Errorf("%v", err)
	}
	result.Fail(known)
	return result
}

// Waiting tells of an approval that an action waits for.
type Waiting struct {
	ID        string    `json:"id"`
	Reason    string    `json:"reason"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Screen is how much a text looks like planted instructions.
type Screen struct {
	Score    float64 `json:"score"`
	Flagged  bool    `json:"flagged"`
	Withheld bool    `json:"withheld,omitempty"`
}

// Head is the start of an endpoint's response.
type Head struct {
	Status int         `json:"status"`
	Header http.Header `json:"header"`
}
