package gateway

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// fold normalizes a name as CGI-style servers do: they ignore case, and read _ as -.
func fold(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// overrides reports whether frameworks let a header or query parameter of this name replace the
// request's method or path.
func overrides(name string) bool {
	switch fold(name) {
	case "x-http-method-override", "x-http-method", "x-method-override", "-method", "-httpmethod", "$httpmethod",
		"x-original-method", "x-original-url", "x-original-uri", "x-rewrite-url":
		return true
	}
	return false
}

// hopByHop reports whether the named header concerns one connection alone.
func hopByHop(name string, header http.Header) bool {
	switch fold(name) {
	case "connection", "proxy-connection", "keep-alive", "proxy-authenticate", "proxy-authorization",
		"te", "trailer", "transfer-encoding", "upgrade", "http2-settings":
		return true
	}
	return httpguts.HeaderValuesContainsToken(header["Connection"], name)
}

// isBrokerHeader reports whether a folded name is that of a header between agent and broker.
func isBrokerHeader(folded string) bool {
	return strings.HasPrefix(folded, "wardgate-") || strings.HasPrefix(folded, "x-wardgate-")
}

func withheldFromUpstream(folded string) bool {
	switch folded {
	case "authorization", "x-api-key", "x-agent-id", "forwarded", "x-real-ip":
		return true // the caller's identity, which the broker sets
	case "host", "content-length", "expect": // the transport's own
		return true
	case "accept-encoding", "accept-charset", "range", "if-range", "request-range", "x-ms-range":
		return true // a part of a body, or another encoding, could hide a secret from the filters
	}
	return isBrokerHeader(folded) || strings.HasPrefix(folded, "x-forwarded-")
}

// withheldFromAgent reports whether a response header describes the upstream's connection or the unfiltered body.
func withheldFromAgent(folded string) bool {
	switch folded {
	case "content-length", "content-encoding", "accept-ranges", "content-md5", "digest", "content-digest", "repr-digest",
		"alt-svc", "strict-transport-security":
		return true
	}
	return isBrokerHeader(folded)
}
