package gateway

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// A request past these limits counts as a mutation.
const (
	MaxGraphQLBytes  = 1 << 20
	maxGraphQLTokens = 20_000 // also bounds the parser's depth
)

// graphQLRequest has the only keys that a query may have. Any other, such as the id of a stored
// document, could make the server run something else.
type graphQLRequest struct {
	Query         string  `json:"query"`
	Variables     any     `json:"variables"`
	OperationName *string `json:"operationName"`
}

// isGraphQLQuery reports whether r can be shown to hold queries and nothing else.
func (r *Request) isGraphQLQuery(body io.Reader) bool {
	if r.Method == http.MethodGet {
		return body == nil && isQueryInURL(r.Query)
	}
	// Some servers let the URL's parameters replace those of the body.
	if r.Method != http.MethodPost || r.Query != "" || body == nil || len(r.Header["Content-Type"]) > 1 {
		return false
	}
	text, err := r.readContent(body, MaxGraphQLBytes)
	if err != nil {
		return false
	}
	switch mediaType(r.Header) {
	case "application/graphql":
		return onlyQueries(string(text))
	case "application/json":
		return isQueryInJSON(text)
	case "", "application/x-www-form-urlencoded":
		// This is what curl -d calls JSON. Read as a form, the text must not have a second field.
		return !bytes.ContainsAny(text, "&;") && isQueryInJSON(text)
	}
	return false
}

func isQueryInURL(query string) bool {
	values, err := url.ParseQuery(query)
	for name, list := range values {
		if len(list) > 1 || !slices.Contains([]string{"query", "variables", "operationName"}, name) {
			return false
		}
	}
	return err == nil && onlyQueries(values.Get("query"))
}

// isQueryInJSON takes one request or a batch. The decoder refuses a key that is repeated or in another case.
func isQueryInJSON(text []byte) bool {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	var batch []graphQLRequest
	if json.Unmarshal(text, &batch, json.RejectUnknownMembers(true)) != nil {
		return false
	}
	return len(batch) > 0 && !slices.ContainsFunc(batch, func(r graphQLRequest) bool { return !onlyQueries(r.Query) })
}

// onlyQueries does not ask which operation is chosen: a document that holds a mutation is one.
func onlyQueries(document string) bool {
	// Parsers disagree on whether these end a comment.
	if strings.Contains(document, "#") && strings.ContainsAny(strings.ReplaceAll(document, "\r\n", ""), "\r\u2028\u2029") {
		return false
	}
	parsed, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: document}, maxGraphQLTokens)
	if err != nil {
		return false
	}
	writes := func(operation *ast.OperationDefinition) bool { return operation.Operation != ast.Query }
	return len(parsed.Operations) > 0 && !slices.ContainsFunc(parsed.Operations, writes)
}
