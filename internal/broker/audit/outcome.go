package audit

import (
	"net/http"

	"wardgate/internal/api"
)

// Outcome is how an action went, in the terms of someone who looks for trouble.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "ok"
	Failed    Outcome = "failed"  // it ran, and ended with an exit code, an error status or a timeout
	Denied    Outcome = "refused" // a rule, a person, a limit or a filter stopped it, or the call was wrong
	Outage    Outcome = "error"   // the broker, a conclave or an upstream failed it
)

// Outcome is empty unless r is the last record of an action that is over.
func (r *Record) Outcome() Outcome {
	if r.Phase != End && r.Phase != Refused {
		return ""
	}
	switch api.Cause(r.Failure) {
	case api.Failed, api.Unavailable, api.Upstream, api.Unknown:
		return Outage
	case api.Refused, api.Expired, api.RateLimited:
		return Denied
	}
	switch {
	case r.Phase == Refused:
		return Denied
	case r.Failure != "", r.ExitCode != nil && *r.ExitCode != 0, r.Status >= http.StatusBadRequest:
		return Failed
	}
	return Succeeded
}
