package curl

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/conffile"
)

// writeOut is the parsed format of -w: each piece gives its text once the transfer has ended.
type writeOut []func(*transfer) string

func variables() map[string]func(*transfer) string {
	code := func(t *transfer) string { return fmt.Sprintf("%03d", t.last().StatusCode) }
	return map[string]func(*transfer) string{
		"http_code":     code,
		"response_code": code,
		"http_status":   func(t *transfer) string { return t.last().Status },
		"content_type":  func(t *transfer) string { return t.last().Header.Get("Content-Type") },
		"method":        func(t *transfer) string { return t.request.method },
		"url_effective": func(t *transfer) string { return t.request.url.String() },
		"num_redirects": func(t *transfer) string { return strconv.Itoa(t.redirects) },
		"size_download": func(t *transfer) string { return strconv.FormatInt(t.downloaded, 10) },
		"size_upload":   func(t *transfer) string { return strconv.FormatInt(t.request.body.size(), 10) },
		"time_total":    func(t *transfer) string { return fmt.Sprintf("%.6f", time.Since(t.started).Seconds()) },
		"redirect_url": func(t *transfer) string {
			if u := t.redirectTarget(); u != nil {
				return u.String()
			}
			return ""
		},
	}
}

// last returns the last response, or an empty one if none came.
func (t *transfer) last() http.Response {
	if t.response == nil {
		return http.Response{}
	}
	return *t.response
}

func parseWriteOut(format string, in *inputs) (w writeOut, err error) {
	if file, ok := strings.CutPrefix(format, "@"); ok {
		if format, err = in.readJoinedLines(file); err != nil {
			return nil, err
		}
	}
	for format != "" {
		var piece func(*transfer) string
		if piece, format, err = nextPiece(format); err != nil {
			return nil, err
		}
		w = append(w, piece)
	}
	return w, nil
}

func nextPiece(format string) (piece func(*transfer) string, rest string, err error) {
	literal := func(s string) func(*transfer) string { return func(*transfer) string { return s } }
	for _, pair := range [][2]string{{`\n`, "\n"}, {`\r`, "\r"}, {`\t`, "\t"}, {"%%", "%"}} {
		if rest, ok := strings.CutPrefix(format, pair[0]); ok {
			return literal(pair[1]), rest, nil
		}
	}
	if !strings.HasPrefix(format, "%{") && !strings.HasPrefix(format, "%header{") {
		end := 1 + strings.IndexAny(format[1:]+"%", `%\`)
		return literal(format[:end]), format[end:], nil
	}
	kind, rest, _ := strings.Cut(format, "{")
	name, rest, closed := strings.Cut(rest, "}")
	known := variables()
	switch {
	case !closed:
		return nil, "", fmt.Errorf("-w has a %s{ with no }", kind)
	case kind == "%header":
		return func(t *transfer) string { return t.last().Header.Get(name) }, rest, nil
	case known[name] == nil:
		return nil, "", conffile.Unknown("-w variable", name, slices.Collect(maps.Keys(known)))
	default:
		return known[name], rest, nil
	}
}

func (w writeOut) write(t *transfer) error {
	for _, piece := range w {
		if _, err := io.WriteString(t.stdout, piece(t)); err != nil {
			return err
		}
	}
	return nil
}
