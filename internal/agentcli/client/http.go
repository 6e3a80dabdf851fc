package client

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"wardgate/internal/api"
)

// Transport sends requests to the broker's endpoints, whatever host they name. It sends them as
// they are, and turns the broker's frames back into a response.
type Transport struct {
	Client  *Client
	Waiting func(api.Waiting)
	Notice  func(string)
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	c := &call{client: t.Client, ctx: req.Context(), id: api.NewID()}
	req.Header.Set(api.StreamHeader, api.StreamFormat)
	req.Header.Set(api.IDHeader, c.id)
	resp, err := t.Client.send(req)
	if err != nil || resp.Header.Get("Content-Type") != api.StreamType || req.Method == http.MethodHead {
		return resp, err
	}

	body, bodyWriter := io.Pipe()
	heads := make(chan api.Head, 1)
	c.out = Output{Stdout: bodyWriter, Stderr: io.Discard, Waiting: t.Waiting, Head: func(head api.Head) { heads <- head }}
	results := make(chan api.Result, 1)
	go func() {
		defer resp.Body.Close()
		result := c.resumeIfInterrupted(c.readFrames(req.URL, resp.Body))
		for _, notice := range result.Notices {
			t.Notice(notice)
		}
		close(heads)
		results <- result
		if result.Cause != "" {
			bodyWriter.CloseWithError(failure(result))
		}
		bodyWriter.Close()
	}()
	if head, ok := <-heads; ok {
		return response(req, head, body), nil
	}
	return refusal(req, <-results)
}

func failure(result api.Result) error {
	return &api.Error{Cause: result.Cause, Message: result.Message}
}

// refusal is the response to a request that never got one from its endpoint.
func refusal(req *http.Request, result api.Result) (*http.Response, error) {
	if result.Cause == api.Unknown || result.Cause == api.Corrupted {
		return nil, failure(result)
	}
	head := api.Head{Status: result.Status, Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}}}
	if result.RetryAfter > 0 {
		head.Header.Set("Retry-After", strconv.Itoa(result.RetryAfter))
	}
	return response(req, head, io.NopCloser(strings.NewReader(result.Message+"\n"))), nil
}

func response(req *http.Request, head api.Head, body io.ReadCloser) *http.Response {
	return &http.Response{
		Status: fmt.Sprintf("%d %s", head.Status, http.StatusText(head.Status)), StatusCode: head.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: head.Header, Body: body, ContentLength: -1, Request: req,
	}
}
