package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/testkit/fake"
)

// frame is a broker's stream that ends after one frame.
func frame(kind api.Frame, v any) http.HandlerFunc {
	var stream strings.Builder
	payload, _ := json.Marshal(v)
	_ = api.WriteFrame(&stream, kind, payload)
	return fake.Reply(http.StatusOK, stream.String(), "Content-Type", api.StreamType)
}

const actionID = "a1"

// do performs an action with those brokers.
func do(t *testing.T, brokers ...*fake.Server) api.Result {
	c := &Client{key: "k"}
	for _, broker := range brokers {
		c.servers = append(c.servers, &url.URL{Scheme: "http", Host: broker.Listener.Addr().String()})
	}
	out := Output{Stdout: io.Discard, Stderr: io.Discard, Waiting: func(api.Waiting) {}}
	return c.Do(t.Context(), api.Request{ID: actionID, Tool: api.ToolExec}, nil, out)
}

func TestNextBrokerOnlyIfNothingStarted(t *testing.T) {
	for name, tt := range map[string]struct {
		first http.HandlerFunc
		want  api.Cause // empty if the second broker runs it
	}{
		"it did not start":   {frame(api.FrameResult, api.Failure(api.Unavailable.Errorf("did not start"))), ""},
		"the stream breaks":  {frame(api.FrameStdout, "part"), api.Unknown},
		"a proxy answers":    {fake.Reply(http.StatusBadGateway, ""), api.Unknown},
		"the key is refused": {fake.Reply(http.StatusUnauthorized, ""), api.Failed},
	} {
		second := fake.NewServer(t, frame(api.FrameResult, api.Result{}))
		result := do(t, fake.NewServer(t, tt.first), second)
		if tried := len(second.Requests()) > 0; result.Cause != tt.want || tried != (tt.want == "") {
			t.Errorf("%s: got %+v, and the second broker was tried: %v", name, result, tried)
		}
	}
}

func TestBrokenWaitIsResumedAndNotSentAgain(t *testing.T) {
	waiting := frame(api.FrameWaiting, api.Waiting{ID: actionID, ExpiresAt: time.Now().Add(time.Hour)})
	broker := fake.NewServer(t, waiting, frame(api.FrameResult, api.Result{ExitCode: 7}))
	result := do(t, broker)
	var sent []api.Request
	for _, r := range broker.Requests() {
		var req api.Request
		if err := json.Unmarshal([]byte(r.Body), &req); err != nil {
			t.Fatal(err)
		}
		sent = append(sent, req)
	}
	if result.ExitCode != 7 || len(sent) != 2 || !sent[1].Resume || sent[1].ID != sent[0].ID {
		t.Errorf("got %+v after %+v", result, sent)
	}
	expired := fake.NewServer(t, frame(api.FrameWaiting, api.Waiting{ID: actionID}))
	if result := do(t, expired); result.Cause != api.Unknown || !strings.Contains(result.Message, "resume "+result.ID) {
		t.Errorf("past its expiry: got %+v", result)
	}
}

func TestWhereTheKeyComesFrom(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SET", "process")
	for name, text := range map[string]string{".env": "BAD=a$UNSET\nSET=file\nKEY='a$B'", "named": "KEY=named"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, tt := range []struct {
		config        Config
		envFile, want string
	}{
		{Config{Key: "inline", KeyEnv: "SET"}, "", "inline"},
		{Config{KeyEnv: "SET"}, "", "process"},
		{Config{KeyEnv: "KEY"}, "", "a$B"},
		{Config{KeyEnv: "KEY"}, "named", "named"},
		{Config{KeyEnv: "KEY"}, "missing", "no such file"},
		{Config{KeyEnv: "BAD"}, "", "refers to $UNSET"},
		{Config{KeyEnv: "NONE"}, "", "NONE is empty"},
	} {
		key, err := findKey(tt.config, tt.envFile)
		if key != tt.want && !strings.Contains(fmt.Sprint(err), tt.want) {
			t.Errorf("%+v: got %q, %v", tt, key, err)
		}
	}
}

func TestEarlyInputIsWholeOnlyIfSmallAndEnded(t *testing.T) {
	broken := errors.New("broken")
	for _, tt := range []struct {
		size  int
		end   error
		whole bool
	}{
		{0, io.EOF, true},
		{5, io.EOF, true},
		{api.MaxInlineInput, io.EOF, true},
		{api.MaxInlineInput + 1, io.EOF, false},
		{3 * api.MaxInlineInput, io.EOF, false},
		{5, broken, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			want := []byte(strings.Repeat("0123456", tt.size)[:tt.size])
			reader, writer := io.Pipe()
			end := make(chan struct{})
			go func() {
				_, err := writer.Write(want)
				<-end
				writer.CloseWithError(cmp.Or(err, tt.end))
			}()
			early := readEarly(reader)
			synctest.Wait()
			if early.whole() != nil {
				t.Errorf("%+v: input that is still open is taken for whole", tt)
			}
			close(end)
			synctest.Wait()
			if got := early.whole(); (got != nil) != tt.whole || tt.whole && !bytes.Equal(got, want) {
				t.Errorf("%+v: whole gives %d bytes", tt, len(got))
			}
			got, err := io.ReadAll(early)
			if !bytes.Equal(got, want) || !errors.Is(cmp.Or(err, io.EOF), tt.end) {
				t.Errorf("%+v: read %d bytes, %v", tt, len(got), err)
			}
		})
	}
}

func TestActionsShareAConnectionWhileItIsOpen(t *testing.T) {
	var opened atomic.Int32
	broker := httptest.NewUnstartedServer(frame(api.FrameResult, api.Result{ExitCode: 7}))
	broker.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	broker.StartTLS()
	defer broker.Close()
	c := &Client{
		Idle:    new(Idle),
		servers: []*url.URL{{Scheme: "https", Host: broker.Listener.Addr().String()}},
		ca:      pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: broker.Certificate().Raw}),
	}
	act := func(when string, want int32) {
		result := c.Do(t.Context(), api.Request{Tool: api.ToolExec}, nil, Output{})
		if result.ExitCode != 7 || opened.Load() != want {
			t.Fatalf("%s: got %+v, over %d connections", when, result, opened.Load())
		}
	}
	act("the first", 1)
	act("the second", 1)
	broker.CloseClientConnections()
	c.Idle.ended <- <-c.Idle.ended // waits until the close has arrived
	act("after the broker closed it", 2)
	c.Idle.since = c.Idle.since.Add(-maxIdle)
	act("after a long pause", 3)
}
