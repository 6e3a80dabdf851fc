// Package curl is the client side of `wardgate-cli [curl flags] PATH`.
package curl

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
)

// Command is a parsed call.
type Command struct{}

// Parse reads the arguments. Every error is a wrong call (exit 2).
func Parse(args []string) (*Command, error) { return nil, errors.New("not built yet") }

// Run makes the request. The caller prints err, if any, and exits with exit.
func (c *Command) Run(ctx context.Context, rt http.RoundTripper, server *url.URL, stdin io.Reader, stdout, stderr io.Writer) (exit int, err error) {
	return 1, errors.New("not built yet")
}
