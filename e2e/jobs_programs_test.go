package e2e

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

func TestAPromptOnATerminal(t *testing.T) {
	t.Parallel()
	s := start(t, withJobs, "code")
	// The key wraps round the screen's edge, and escape codes redraw the first line.
	s.put("drawing", "old\r\x1b[1mnew\x1b[0m\n"+strings.Repeat(" ", 90)+fakeToken()+"\n\x1b[6n")
	s.put("victim", "")
	id := s.job("--tty", "code", "cat drawing; rm -i victim; cat")
	screen := s.awaitOutput(id, "victim'?", "--screen").stdout
	if !strings.HasPrefix(screen, "new\n"+strings.Repeat(" ", 90)+redacted+"\n") {
		t.Errorf("the screen is %q", screen)
	}
	s.typeInto(id, "y\n")
	must(t, rig.Await(func() bool { return !s.exists("victim") }))
	for _, letter := range "sgAxe-" { // each may begin a key
		s.typeInto(id, " "+string(letter))
		s.awaitOutput(id, " "+string(letter), "--offset", "-2")
	}
	s.typeInto(id, "\x03")
	s.cli("job", "wait", id).expect(t, 130)
}

func TestPythonAndGDBOnATerminal(t *testing.T) {
	testkit.Need(t, "/usr/bin/python3", "/usr/bin/gdb")
	t.Parallel()
	s := start(t, withJobs, "code")
	python := s.job("--tty", "code", "/usr/bin/python3 -q")
	gdb := s.job("--tty", "code", "/usr/bin/gdb -q -nx --args /usr/bin/echo debugged")
	s.awaitOutput(python, ">>>", "--screen")
	s.typeInto(python, "import getpass; n = 6 * int(getpass.getpass('Number? '))\n")
	s.awaitOutput(python, "\nNumber?", "--screen")
	s.typeInto(python, "7\n")
	s.awaitOutput(python, "Number?\n>>>", "--screen")
	s.typeInto(python, "print('n is', n)\n")
	s.awaitOutput(python, "n is 42", "--screen")
	s.typeInto(python, "", "--eof")
	s.cli("job", "wait", python).expect(t, 0)

	for _, step := range [][2]string{
		{"", "(gdb)"},
		{"set debuginfod enabled off\ncatch syscall write\n", "Catchpoint 1"},
		{"run\n", "call to syscall write"},
		{"quit\n", "Quit anyway? (y or n)"},
	} {
		s.typeInto(gdb, step[0])
		s.awaitOutput(gdb, step[1], "--screen")
	}
	s.typeInto(gdb, "y\n")
	s.cli("job", "wait", gdb).expect(t, 0)
}

const devServer = `const server = require('http').createServer((request, response) => {
  console.log(request.method, request.url)
  request.pipe(response.setHeader('X-Served', 'yes'))
}).listen(0, 'localhost', () => console.log('listening'))
`

func TestADevServer(t *testing.T) {
	testkit.Need(t, "node", "curl")
	t.Parallel()
	s := start(t, withJobs, "code")
	s.needMachine()
	s.put("server.js", devServer)
	id := s.job("code", "node server.js")
	s.awaitOutput(id, "listening")
	ports := s.jobs()[0].Ports
	if len(ports) != 1 {
		t.Fatalf("it listens on %v", ports)
	}
	port := strconv.Itoa(ports[0])
	s.cli("exec", "code", "curl -s -d hello -o answer localhost:"+port+"/first; cat answer").expect(t, 0, "hello")
	s.awaitOutput(id, "POST /first")

	s.wardgate("forward", "other", "code", port).expect(t, 1, "no job of agent other listens")
	s.wardgate("forward", "nobody", "code", port).expect(t, 1, "nobody")
	forward := s.Command("wardgate", "forward", "agent", "code", port)
	said, err := forward.StdoutPipe()
	must(t, err)
	must(t, forward.Start())
	t.Cleanup(func() { _ = forward.Process.Kill() })
	first, err := bufio.NewReader(said).ReadString('\n')
	must(t, err)
	address := regexp.MustCompile(`http://\S+`).FindString(first)
	for range 2 { // the second goes through another broker
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		resp, err := client.Post(address+"/second", "", io.NopCloser(random(100_000)))
		must(t, err)
		if digest(t, resp.Body) != digest(t, random(100_000)) || resp.Header.Get("X-Served") != "yes" {
			t.Error("the forwarded answer differs")
		}
		resp.Body.Close()
		<-s.restart(syscall.SIGTERM).Exited
	}
	s.awaitOutput(id, "POST /second")
	must(t, forward.Process.Signal(syscall.SIGINT))
	must(t, forward.Wait())

	s.cli("job", "kill", id).expect(t, 0)
	s.cli("exec", "code", "curl -s -o answer localhost:"+port).expect(t, 7)
	if job := s.jobs()[0]; job.State != api.JobKilled || len(job.Ports) != 0 {
		t.Errorf("the list has %+v", job)
	}
}

const echoServer = `require('net').createServer(conn => conn.on('error', () => {}).pipe(conn))
  .listen(0, 'localhost', () => console.log('listening'))
`

func TestRevokingAnOperatorEndsItsForward(t *testing.T) {
	testkit.Need(t, "node")
	t.Parallel()
	s := start(t, withJobs, "code")
	s.needMachine()
	s.put("server.js", echoServer)
	s.awaitOutput(s.job("code", "node server.js"), "listening")
	cmd := s.Command("wardgate", "forward", "agent", "code", strconv.Itoa(s.jobs()[0].Ports[0]))
	cmd.Dir = s.operatorHome("on-call", "--role", "admin")
	var complaint strings.Builder
	cmd.Stderr = &complaint
	said, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	first, err := bufio.NewReader(said).ReadString('\n')
	must(t, err)
	connect := func() net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(strings.Fields(first)[0], "http://"))
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		return conn
	}

	conn := connect()
	s.operatorHome("other") // a change to another key ends nothing
	_, err = io.WriteString(conn, "x")
	must(t, err)
	_, err = io.ReadFull(conn, make([]byte, 1))
	must(t, err)

	s.wardgate("pair", "revoke", "operator", "on-call").expect(t, 0)
	if _, err := io.ReadAll(conn); os.IsTimeout(err) {
		t.Fatal("the connection stayed open")
	}
	connect()
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(complaint.String(), "unauthorized") {
		t.Errorf("the command ended with %v: %s", err, &complaint)
	}
}

// needMachine skips the test unless agents have a loopback of their own.
func (s system) needMachine() {
	s.t.Helper()
	if !strings.Contains(read(s.t, s.Daemon.LogFile), "namespaces") {
		testkit.Skip(s.t, "needs user namespaces")
	}
}
