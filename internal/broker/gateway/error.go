package gateway

import (
	"fmt"
	"net/http"
)

// Error is a failure, with the HTTP status that reports it.
type Error struct {
	Status  int
	Message string // fit for the agent
	Cause   error  // for the log alone: it may name internal hosts or quote the upstream
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Cause }

func badRequest(format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

func badGateway(format string, args ...any) *Error {
	return &Error{Status: http.StatusBadGateway, Message: fmt.Sprintf(format, args...)}
}
