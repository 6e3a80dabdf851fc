package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/mcp"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

const greet = `    commands:
      greet:
        template: "echo {word} {name}"
        args: [{name: name, pattern: "[a-z]+"}, {name: word, default: hello, enum: [hello, bye]}]
`

// protocols are the last revision of MCP with sessions, and the first without.
var protocols = []string{"2025-11-25", "2026-07-28"}

// bearer is a transport that sends a key.
type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	r.Close = true // brokers come and go
	return http.DefaultTransport.RoundTrip(r)
}

// mcpClient is the official Go client.
type mcpClient struct {
	*sdk.ClientSession
	t        testing.TB
	progress chan string
	changed  chan struct{}
}

func (s system) mcp(variable, protocol string) *mcpClient {
	s.t.Helper()
	c := &mcpClient{t: s.t, progress: make(chan string, 100), changed: make(chan struct{}, 100)}
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { c.progress <- r.Params.Message },
		ToolListChangedHandler:      func(context.Context, *sdk.ToolListChangedRequest) { c.changed <- struct{}{} },
	})
	transport := &sdk.StreamableClientTransport{Endpoint: s.URL + mcp.Path, HTTPClient: &http.Client{Transport: bearer(s.Keys[variable])}}
	var err error
	c.ClientSession, err = client.Connect(s.t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: protocol})
	must(s.t, err)
	s.t.Cleanup(func() { c.Close() })
	return c
}

// use calls a tool, and returns its reply, put together from _meta and the content, and all its text.
func (c *mcpClient) use(tool, args string) (reply api.Reply, text string) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	must(c.t, err)
	structured, err := json.Marshal(result.Meta["wardgate/reply"])
	must(c.t, err)
	must(c.t, json.Unmarshal(structured, &reply))
	if result.IsError != (reply.ExitCode != 0) {
		c.t.Errorf("%s %s: isError is %v with exit code %d", tool, args, result.IsError, reply.ExitCode)
	}
	for _, content := range result.Content {
		part := content.(*sdk.TextContent).Text
		text += part + "\n"
		if stderr, ok := strings.CutPrefix(part, "stderr:\n"); ok {
			reply.Stderr = stderr
		} else if !strings.HasPrefix(part, "wardgate: ") {
			reply.Stdout = part
		}
	}
	return reply, text
}

func (c *mcpClient) expect(tool, args string, code int, texts ...string) {
	c.t.Helper()
	reply, text := c.use(tool, args)
	outcome{reply.ExitCode, text, ""}.expect(c.t, code, texts...)
}

// follow starts a line with a progress token, and returns what cancels it.
func (c *mcpClient) follow(line string) context.CancelFunc {
	ctx, cancel := context.WithCancel(c.t.Context())
	params := &sdk.CallToolParams{Name: api.ToolExec, Arguments: map[string]string{"command": line}}
	params.SetProgressToken(line)
	go c.CallTool(ctx, params) //nolint:errcheck // it ends by being cancelled
	return cancel
}

// hear waits for a progress notification with that text, and returns it.
func (c *mcpClient) hear(text string) string {
	c.t.Helper()
	for limit := time.After(time.Minute); ; {
		select {
		case message := <-c.progress:
			if strings.Contains(message, text) {
				return message
			}
		case <-limit:
			c.t.Fatalf("no progress said %q", text)
		}
	}
}

func (c *mcpClient) tools() string {
	c.t.Helper()
	var names []string
	for tool, err := range c.Tools(c.t.Context(), nil) {
		must(c.t, err)
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// rawMCP sends one request in a session, and returns once the response begins.
func (s system) rawMCP(ctx context.Context, variable, method, session, body string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.URL+mcp.Path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
	return bearer(s.Keys[variable]).RoundTrip(req)
}

func (s system) expectMCP(variable, method, session, body string, status int) io.Reader {
	s.t.Helper()
	resp, err := s.rawMCP(s.t.Context(), variable, method, session, body)
	must(s.t, err)
	s.t.Cleanup(func() { resp.Body.Close() })
	if resp.StatusCode != status {
		s.t.Fatalf("%s %.80s: status %d, want %d", method, body, resp.StatusCode, status)
	}
	return resp.Body
}

// feed is the write end of a named pipe, which tells whether the command that reads it lives.
type feed struct{ *os.File }

// feed makes a pipe, and returns once start has had a command open it.
func (s system) feed(name string, start func(line string)) feed {
	s.t.Helper()
	path := filepath.Join(s.Workspace, name)
	must(s.t, syscall.Mkfifo(path, 0o666))
	start("cat " + name)
	var file *os.File
	must(s.t, rig.Await(func() bool {
		file, _ = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return file != nil
	}))
	s.t.Cleanup(func() { file.Close() })
	return feed{file}
}

func (f feed) ended() bool {
	_, err := f.WriteString("fed\n")
	return err != nil
}

func execMessage(line string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"shell_execute","arguments":{"command":%q}}}`, line)
}

// rawCat starts a command in a session as request 7, and returns its pipe and its response's body.
func (s system) rawCat(ctx context.Context, name, session string) (feed, <-chan string) {
	body := make(chan string, 1)
	return s.feed(name, func(line string) {
		go func() {
			defer close(body)
			if resp, err := s.rawMCP(ctx, "AGENT_KEY", "POST", session, execMessage(line)); err == nil {
				defer resp.Body.Close()
				text, _ := io.ReadAll(resp.Body)
				body <- string(text)
			}
		}()
	}), body
}

func TestTheTypeScriptClients(t *testing.T) {
	testkit.Need(t, "node")
	if _, err := os.Stat("mcpclient/node_modules"); err != nil {
		testkit.Skip(t, "needs `npm ci` in e2e/mcpclient")
	}
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s := start(t, asking+greet+strings.TrimPrefix(endpointConfig(newUpstream(t).URL, ""), agents), "code")
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			node := exec.CommandContext(ctx, "node", "mcpclient/client.js", s.URL, protocol)
			node.Env = append(os.Environ(), "AGENT_KEY="+s.Keys["AGENT_KEY"], "ADMIN_KEY="+s.Keys["ADMIN_KEY"])
			const beyondTheTable = 5 // the template, the two listings, read_output and resume_action
			const forJobs = 5        // which this conclave does not have
			s.launch(node)().expect(t, 0, fmt.Sprintf("called %d tools", len(api.Tools())+beyondTheTable-forJobs))
		})
	}
}

func TestMCPShowsOnlyWhatAnAgentMayUse(t *testing.T) {
	config := `
agents:
  - {id: agent, key_env: AGENT_KEY}
  - {id: other, key_env: OTHER_KEY}
  - {id: strict, key_env: STRICT_KEY, tier: strict}
  - {id: paranoid, key_env: PARANOID_KEY, tier: paranoid}
endpoints:
  api: {upstream: "` + newUpstream(t).URL + `", agents: [strict, paranoid], auth: {type: bearer, credential_env: UPSTREAM_KEY}}
conclaves:
  spare: {key_env: SPARE_KEY, agents: [other], tools: {deny: [shell_execute]}}
  code:
    key_env: CODE_KEY
    agents: [agent, strict, paranoid]
    tools: {allow: [file_read, file_write]}
`
	s := start(t, config+greet)
	for key, want := range map[string]string{
		"AGENT_KEY":    "changes file_read file_write list_clis list_conclaves read_output resume_action run_greet run_template search_files shell_execute undo",
		"OTHER_KEY":    "list_clis list_conclaves read_output resume_action",
		"STRICT_KEY":   "changes file_read http_request list_clis list_conclaves list_endpoints read_output resume_action search_files",
		"PARANOID_KEY": "list_conclaves",
	} {
		if got := s.mcp(key, protocols[0]).tools(); got != want {
			t.Errorf("%s sees %s\nwant %s", key, got, want)
		}
	}
	other := s.mcp("OTHER_KEY", protocols[0])
	other.expect("list_conclaves", `{"name": "code"}`, 2, "none of your conclaves")
	other.expect("file_read", `{"conclave": "code", "path": "x"}`, 126, "may not use", "; list_conclaves lists")
	if _, err := other.CallTool(t.Context(), &sdk.CallToolParams{Name: "run_greet"}); err == nil || !strings.Contains(err.Error(), "unknown tool") {
		t.Errorf("another's template gave %v", err)
	}

	for _, protocol := range protocols {
		s.reload(config+greet, "reloaded the config")
		c := s.mcp("AGENT_KEY", protocol)
		// The client opens its stream in its own time, so the change is made until it is heard.
		must(t, rig.Await(func() bool {
			s.reload(strings.Replace(config, "[other]", "[agent]", 1), "reloaded the config")
			select {
			case <-c.changed:
				return true
			case <-time.After(time.Second):
				return false
			}
		}))
		if got := c.tools(); strings.Contains(got, "run_") {
			t.Errorf("%s: after the reload it sees %s", protocol, got)
		}
		c.expect("list_clis", `{}`, 2, "conclave is required")
	}
}

func TestMCPResults(t *testing.T) {
	s := start(t, allowAll+greet, "code")
	c := s.mcp("AGENT_KEY", protocols[1])
	c.expect("shell_execute", `{"command": "echo out; echo err >&2; exit 3"}`, 3, "out\n", "stderr:\nerr", "exit code 3")
	c.expect("shell_execute", `{"command": "touch x", "dry_run": true}`, 0, "it would run")
	c.expect("shell_execute", `{"command": "sleep 600", "timeout": "50ms"}`, 124)
	c.expect("shell_execute", `{"command": "ls", "cdw": "x"}`, 2, `the nearest is "cwd"`)
	c.expect("run_greet", `{"name": "you"}`, 0, "hello you")
	c.expect("run_greet", `{"name": "$USER"}`, 126, "pattern")
	c.expect("run_greet", `{"name": "you", "conclave": "elsewhere"}`, 2, "not offered")
	if s.exists("x") {
		t.Error("a dry run ran")
	}

	data, _ := io.ReadAll(random(1 << 20))
	args, _ := json.Marshal(map[string]any{"path": "blob", "content_base64": data})
	c.expect("file_write", string(args), 0)
	if reply, text := c.use("file_read", `{"path": "blob"}`); s.get("blob") != string(data) || reply.Receipt == nil || !strings.Contains(text, "not UTF-8") {
		t.Errorf("the receipt is %v, and the text ends in %q", reply.Receipt, text[len(text)-200:])
	}

	s.expectMCP("NOBODY", "POST", "", execMessage("ls"), 401)
	s.expectMCP("ADMIN_KEY", "POST", "", execMessage("ls"), 401)
	s.expectMCP("AGENT_KEY", "POST", "", execMessage(strings.Repeat(" ", api.MaxJSONBody)), 413)
	s.expectMCP("AGENT_KEY", "POST", "", "["+execMessage("ls")+"]", 400)
	s.expectMCP("AGENT_KEY", "PUT", "", "", 405)
}

func TestMCPProgressAndCancellationThroughAProxy(t *testing.T) {
	s := start(t, asking, "code")
	broker, err := url.Parse(s.URL)
	must(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(broker)
		r.Out.Host = "wardgate.example"
	}})
	t.Cleanup(proxy.Close)
	s.URL = proxy.URL
	for _, protocol := range protocols {
		c := s.mcp("AGENT_KEY", protocol)
		var cancel context.CancelFunc
		pipe := s.feed(protocol, func(line string) { cancel = c.follow(line) })
		fmt.Fprintln(pipe, "live", token)
		if got := c.hear("live"); strings.Contains(got, token) {
			t.Errorf("progress is not filtered: %s", got)
		}
		cancel()
		must(t, rig.Await(pipe.ended))

		cancel = c.follow("touch made")
		c.hear("waiting for approval " + s.pending().ID)
		cancel()
		must(t, rig.Await(func() bool { return len(s.allPending()) == 0 }))
	}
}

func TestOnlyItsOwnSessionEndsAnMCPCall(t *testing.T) {
	s := start(t, allowAll, "code")
	const cancellation = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`
	kept, result := s.rawCat(t.Context(), "kept", "one")
	s.expectMCP("OTHER_KEY", "POST", "one", cancellation, 202)
	s.expectMCP("OTHER_KEY", "DELETE", "one", "", 204)
	s.expectMCP("AGENT_KEY", "POST", "one", strings.Replace(cancellation, "7", "8", 1), 202)

	cancelled, _ := s.rawCat(t.Context(), "cancelled", "two")
	s.expectMCP("AGENT_KEY", "POST", "two", cancellation, 202)
	must(t, rig.Await(cancelled.ended))
	deleted, _ := s.rawCat(t.Context(), "deleted", "three")
	s.expectMCP("AGENT_KEY", "DELETE", "three", "", 204)
	must(t, rig.Await(deleted.ended))
	ctx, drop := context.WithCancel(t.Context())
	dropped, _ := s.rawCat(ctx, "dropped", "four")
	drop()
	must(t, rig.Await(dropped.ended))

	fmt.Fprint(kept, "to the end")
	kept.Close()
	if got := <-result; !strings.Contains(got, `"text":"to the end"`) || strings.Contains(got, "isError") {
		t.Errorf("the call that nobody could cancel gave %s", got)
	}
}

func TestMCPStreamsAreBoundedAndDrained(t *testing.T) {
	s := start(t, allowAll, "code")
	survivor := s.mcp("OTHER_KEY", protocols[0])
	s.mcp("OTHER_KEY", protocols[1])
	running, result := s.rawCat(t.Context(), "running", "call")
	var stream *bufio.Reader
	for range gate.MaxOpen - 1 {
		stream = bufio.NewReader(s.expectMCP("AGENT_KEY", "GET", "listener", "", 200))
	}
	s.expectMCP("AGENT_KEY", "POST", "", execMessage("ls"), 429)
	survivor.expect("shell_execute", `{"command": "ls"}`, 0)
	for line := ""; line != ": ping\n"; {
		var err error
		line, err = stream.ReadString('\n')
		must(t, err)
	}

	must(t, s.Broker.Signal(syscall.SIGTERM))
	_, err := io.ReadAll(stream)
	must(t, err)
	fmt.Fprint(running, "finished")
	running.Close()
	if got := <-result; !strings.Contains(got, `"text":"finished"`) {
		t.Errorf("the running call gave %s", got)
	}
	<-s.Broker.Exited
	must(t, s.StartBroker())
	survivor.expect("list_conclaves", `{}`, 0, `"code"`)
}

func TestMCPOffersANewlyPairedConclave(t *testing.T) {
	s := start(t, agents)
	c := s.mcp("AGENT_KEY", protocols[0])
	if got := c.tools(); got != "list_conclaves" {
		t.Fatalf("with no conclave it sees %s", got)
	}
	var code struct{ Code string }
	s.call("ADMIN_KEY", "POST", "/ui/api/pairing", `{"kind": "conclave", "name": "new"}`, 200, &code)
	s.call("NOBODY", "POST", api.RedeemPath, fmt.Sprintf(`{"code": %q}`, code.Code), 200, nil)
	must(t, rig.Await(func() bool { return strings.Contains(c.tools(), api.ToolExec) }))
}
