// Package httpio is the little that all the broker's HTTP handlers share: one adapter from errors
// to responses, JSON in and out, and bounds on slow clients. It authenticates nobody.
package httpio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/api"
)

// MaxStall is how long a client may leave a write to it waiting before it counts as gone.
const MaxStall = 10 * time.Minute

// Handler is an HTTP handler that returns its error, before it has written anything.
type Handler func(http.ResponseWriter, *http.Request) error

// Adapt answers h's errors. An *api.Error is the client's to read; any other goes to the log alone.
func Adapt(log *slog.Logger, h Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil {
			return
		}
		known, ok := errors.AsType[*api.Error](err)
		if !ok {
			log.Error("a request failed", "route", r.Pattern, "error", err)
			known = api.Failed.Errorf("the broker failed, and its log has the cause")
		}
		Refuse(w, api.Failure(known))
	}
}

// Refuse answers with a failed result's status, and its message as text.
func Refuse(w http.ResponseWriter, result api.Result) {
	RetryAfter(w, result)
	w.Header().Set(api.CauseHeader, string(result.Cause))
	http.Error(w, result.Message, result.Status)
}

// RetryAfter sets that header, if the result calls for it.
func RetryAfter(w http.ResponseWriter, result api.Result) {
	if result.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(result.RetryAfter))
	}
}

// JSON answers with v. It returns no error of the write: by then nobody is left to tell.
func JSON(w http.ResponseWriter, status int, v any) error {
	beginJSON(w, status)
	_ = Encode(w, v)
	return nil
}

// JSONList answers with {key: [...]}, and holds one of the n items at a time. If one fails, the reply breaks off.
func JSONList(w http.ResponseWriter, key string, n int, item func(i int) (any, error)) error {
	return JSONEach(w, key, func(add func(any) error) error {
		for i := range n {
			v, err := item(i)
			if err == nil {
				err = add(v)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// JSONEach is like JSONList for the items that fill adds. An error before the first is returned.
func JSONEach(w http.ResponseWriter, key string, fill func(add func(any) error) error) error {
	began := false
	err := fill(func(v any) error {
		if began {
			fmt.Fprint(w, ",")
		} else {
			began = true
			beginJSON(w, http.StatusOK)
			fmt.Fprintf(w, "{%q:[", key)
		}
		return Encode(w, v)
	})
	switch {
	case err != nil && began:
		panic(http.ErrAbortHandler)
	case err != nil:
		return err
	case !began:
		return JSON(w, http.StatusOK, map[string][]any{key: {}})
	}
	fmt.Fprintln(w, "]}")
	return nil
}

func beginJSON(w http.ResponseWriter, status int) {
	_ = http.NewResponseController(w).SetWriteDeadline(
		time.Now().Add(MaxStall)) // if the connection is gone, so says the write
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}

// ReadBody reads a body of at most api.MaxJSONBody bytes. Its errors are of type *api.Error.
func ReadBody(r *http.Request) ([]byte, error) {
	if r.ContentLength <= api.MaxJSONBody {
		data, err := readReserved(r)
		if err != nil || len(data) <= api.MaxJSONBody {
			return data, err
		}
	}
	return nil, api.TooLarge.Errorf("refused: the request is larger than the limit of %d MiB; "+
		"send bulk data on wardgate-cli's stdin", api.MaxJSONBody>>20)
}

// readReserved reads a body once there is memory for it. Of one whose size is not known, it reads the start first.
func readReserved(r *http.Request) ([]byte, error) {
	reserve := func(context.Context, int64) error { return nil }
	if body, ok := r.Body.(*Body); ok && body.Reserve != nil {
		reserve = body.Reserve
	}
	steps := []int64{4 << 10, api.MaxJSONBody}
	if r.ContentLength > 0 {
		steps = []int64{r.ContentLength}
	}
	var data bytes.Buffer
	for _, size := range steps {
		if err := reserve(r.Context(), size); errors.Is(err, context.Canceled) {
			return nil, errBrokeOff()
		} else if err != nil {
			return nil, err
		}
		data.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(r.Body, size+1-int64(data.Len()))); err != nil {
			return nil, errBrokeOff()
		}
		if int64(data.Len()) <= size {
			break
		}
	}
	return data.Bytes(), reserve(r.Context(), min(int64(data.Len()), api.MaxJSONBody))
}

func errBrokeOff() error { return api.Usage.Errorf("the request's body broke off") }

// ReadJSON reads a JSON body into v. Its errors are of type *api.Error.
func ReadJSON(r *http.Request, v any) error {
	data, err := ReadBody(r)
	if err != nil {
		return err
	}
	return api.Unmarshal(data, v)
}

// Bearer returns the request's bearer token, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// AgentKey is the bearer token, or else X-Api-Key, in which some model SDKs send their key.
func AgentKey(r *http.Request) string {
	if token := Bearer(r); token != "" {
		return token
	}
	return r.Header.Get("X-Api-Key")
}

// SourceIP is the address of the peer, which may be a proxy. No header can change it.
func SourceIP(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// Number reads a query parameter from least to most, which is fallback if it is absent.
func Number(r *http.Request, name string, fallback, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, api.Usage.Errorf("%s must be a number from %d to %d", name, least, most)
	}
	return n, nil
}

// WriteNow sends p at once, and fails if the client leaves it waiting for longer than stall.
func WriteNow(w http.ResponseWriter, p []byte, stall time.Duration) (int, error) {
	control := http.NewResponseController(w)
	if err := control.SetWriteDeadline(time.Now().Add(stall)); err != nil {
		return 0, err
	}
	n, err := w.Write(p)
	if err != nil {
		return n, err
	}
	return n, control.Flush()
}
