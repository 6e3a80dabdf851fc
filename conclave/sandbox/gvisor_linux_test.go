package sandbox

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"wardgate/internal/testkit"
)

func onGvisor(c *Config) { c.Backend = BackendGvisor }

// TestGvisor tries what the backend does in its own way, in two sandboxes.
func TestGvisor(t *testing.T) {
	testkit.Need(t, "runsc")
	t.Parallel()
	f := newMachineFixture(t, onGvisor)
	w := f.lease(f.writing())
	defer w.Release()
	run := func(script string, files ...*os.File) int {
		return must(w.Start(Cmd{Argv: []string{"sh", "-c", script}, Dir: f.work, Files: files}).Wait())
	}
	t.Run("mounts", func(t *testing.T) {
		if got := f.succeeds(f.writing(), "sh", "-c", "ls .. && stat -c %s file"); got != "state\nwork\n6" {
			t.Errorf("beside the workspace: %q", got)
		}
		output := f.denied(f.writing(), "cat", f.outside+"/file")
		if line := f.pool.Explain(1, []byte(output), f.writing()); !strings.Contains(line, "outside the roots") {
			t.Errorf("%q explained as %q", output, line)
		}
		f.denied(f.readOnly(), "touch", "new")
		f.denied(f.readOnly(), "chmod", "600", "file")
	})
	t.Run("the daemon opens only what the mounts allow", func(t *testing.T) {
		reader := f.lease(f.readOnly())
		defer reader.Release()
		check(os.Symlink(f.outside+"/file", f.work+"/link"))
		for _, path := range []string{f.work + "/file", f.work + "/link", f.outside + "/file", "/../.." + f.outside + "/file"} {
			if _, err := reader.process.guest.openInRoot(path, os.O_WRONLY); err == nil {
				t.Errorf("%s was opened for writing", path)
			}
		}
		check(os.WriteFile(f.work+"/closed", nil, 0))
		if _, err := reader.process.guest.openInRoot(f.work+"/closed", os.O_RDONLY); !errors.Is(err, os.ErrPermission) {
			t.Errorf("a file that no command may read: %v", err)
		}
		zeros := must(w.Open("/dev/zero", os.O_RDONLY, 0))
		defer zeros.Close()
		must(io.ReadFull(zeros, make([]byte, 1<<17)))
	})
	t.Run("offsets", func(t *testing.T) {
		out := must(w.Open(f.work+"/lines", os.O_WRONLY|os.O_CREATE, 0o644))
		defer out.Close()
		run("echo 1; echo 2 >&2", nil, out, out)
		must(out.WriteString("3\n"))
		run("echo 4", nil, out)
		in := must(w.Open(f.work+"/lines", os.O_RDONLY, 0))
		defer in.Close()
		for _, want := range []string{"1", "2"} {
			if run(`read line; [ $line = `+want+` ]`, in) != 0 {
				t.Errorf("line %s was not the next", want)
			}
		}
		if rest := string(must(io.ReadAll(in))); rest != "3\n4\n" {
			t.Errorf("the rest is %q", rest)
		}
	})
	t.Run("a broken pipe", func(t *testing.T) {
		unread, end, err := os.Pipe()
		check(err)
		defer end.Close()
		unread.Close()
		if code := run("exec yes", nil, end); code != 128+int(syscall.SIGPIPE) {
			t.Errorf("exit code %d", code)
		}
	})
	t.Run("pids", func(t *testing.T) {
		reader := f.lease(f.readOnly())
		defer reader.Release()
		sleep := Cmd{Argv: []string{"sleep", "60"}, Dir: f.work}
		for _, process := range []*Process{reader.Start(sleep), w.Start(sleep)} {
			check(f.pool.Signal("coder", must(process.Pid()), syscall.SIGTERM))
			if code := must(process.Wait()); code != 128+int(syscall.SIGTERM) {
				t.Errorf("exit code %d", code)
			}
		}
	})
	t.Run("connections", func(t *testing.T) {
		const reverse = `$_ = join "", <C>; print C scalar reverse; close C`
		server, output := f.start(w, Cmd{Argv: []string{"perl", "-MSocket", "-e",
			`$| = 1; ` + tcpAt("bind", 8080) + ` and listen S, 1; print "detached\n"; accept C, S; ` + reverse}})
		awaitDetached(t, output)
		if ports := must(w.Ports()); !slices.Equal(ports, []int{8080}) {
			t.Errorf("ports: %v", ports)
		}
		exchange := func(conn net.Conn) {
			defer conn.Close()
			must(io.WriteString(conn, "abc"))
			check(conn.(interface{ CloseWrite() error }).CloseWrite())
			if got := string(must(io.ReadAll(conn))); got != "cba" {
				t.Errorf("the answer is %q", got)
			}
		}
		exchange(must(f.pool.Dial("coder", 8080)))
		must(server.Wait())

		listener := must(f.pool.Listen("coder", 0))
		defer listener.Close()
		port := listener.Addr().(*net.TCPAddr).Port
		f.start(w, Cmd{Argv: []string{"perl", "-MSocket", "-e", tcpAt("connect", port) + `; *C = *S; ` + reverse}})
		conn := must(listener.Accept())
		other := f.lease(f.writing())
		defer other.Release()
		if from := conn.RemoteAddr().(*net.TCPAddr).Port; !w.Holds(from, port) || other.Holds(from, port) {
			t.Error("the connection is not known as its lease's alone")
		}
		exchange(conn)
	})
	if _, _, err := f.pool.OpenTerminal("coder"); !errors.Is(err, errNoTerminal) {
		t.Errorf("a terminal: %v", err)
	}
}

func TestRunscMustBeOutOfReach(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	config := Config{Spec: Spec{Backend: BackendGvisor}, StateDir: t.TempDir()}
	if _, err := New(config); err == nil || !strings.Contains(err.Error(), "needs the program runsc") {
		t.Errorf("without runsc: %v", err)
	}
	root := t.TempDir()
	check(os.WriteFile(root+"/runsc", nil, 0o755))
	config.PathDirs, config.WriteRoots = []string{root}, []string{root}
	if _, err := New(config); !errors.Is(err, ErrNotAllowed) {
		t.Errorf("with runsc in a write root: %v", err)
	}
}
