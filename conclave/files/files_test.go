package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/internal/testkit"
)

func TestMain(m *testing.M) {
	sandbox.Main(Ops())
	os.Exit(m.Run())
}

type fixture struct {
	testing.TB
	pool          *sandbox.Pool
	work, outside string
}

func newFixture(t testing.TB, backend string) *fixture {
	top := must(filepath.EvalSymlinks(t.TempDir()))
	pool, err := sandbox.New(sandbox.Config{Spec: sandbox.Spec{Backend: backend}, StateDir: top + "/state"})
	if err != nil {
		testkit.Skip(t, err.Error())
	}
	t.Cleanup(pool.Close)
	f := &fixture{TB: t, pool: pool, work: top + "/work", outside: top + "/outside"}
	check(errors.Join(os.Mkdir(f.work, 0o755), os.Mkdir(f.outside, 0o755),
		os.WriteFile(f.outside+"/file", []byte("outside"), 0o644)))
	return f
}

func eachBackend(t *testing.T, test func(*testing.T, *fixture)) {
	for _, backend := range []string{sandbox.BackendLandlock, sandbox.BackendHost} {
		t.Run(backend, func(t *testing.T) { test(t, newFixture(t, backend)) })
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (f *fixture) put(name, text string) { check(os.WriteFile(f.work+"/"+name, []byte(text), 0o644)) }

func (f *fixture) holds(name, want string) {
	f.Helper()
	if got, err := os.ReadFile(f.work + "/" + name); string(got) != want || err != nil {
		f.Errorf("%s holds %.80q, %v; want %.80q", name, got, err, want)
	}
}

func (f *fixture) holdsOnly(names ...string) {
	f.Helper()
	var got []string
	for _, entry := range must(os.ReadDir(f.work)) {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, names) {
		f.Errorf("the workspace holds %q, want %q", got, names)
	}
}

func (f *fixture) fails(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %v, want an error with %q", err, want)
	}
}

func (f *fixture) runTo(ctx context.Context, req Request, in io.Reader, out *os.File) (Result, error) {
	req.Dir, req.Roots = f.work, []string{f.work}
	w := must(f.pool.Lease(ctx, sandbox.Rights{Write: req.Roots, ReadOnly: req.Preview || !req.Writes()}))
	defer w.Release()
	return Run(ctx, w, req, in, out)
}

func (f *fixture) run(req Request, in io.Reader) (output, digest string, err error) {
	out := must(os.CreateTemp(filepath.Dir(f.work), "out"))
	defer out.Close()
	result, err := f.runTo(f.Context(), req, in, out)
	return string(must(os.ReadFile(out.Name()))), result.Digest, err
}

func (f *fixture) call(tool string, args api.Args) (string, error) {
	output, _, err := f.run(Request{Tool: tool, Args: args}, nil)
	return output, err
}

func writing(path string) Request { return Request{Tool: api.ToolWrite, Args: api.Args{Path: path}} }

func (f *fixture) write(path, content string) error {
	_, _, err := f.run(writing(path), strings.NewReader(content))
	return err
}

func TestReadLines(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	pieces := rapid.SampledFrom([]string{"\n", "\r\n", "a", "\x00\xff", "\ufeff", strings.Repeat("x", 70_000)})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "text"), "")
		first := rapid.IntRange(0, 6).Draw(t, "first")
		last := rapid.OneOf(rapid.Just(0), rapid.IntRange(first, 8)).Draw(t, "last")
		f.put("file", text)
		got, err := f.call(api.ToolRead, api.Args{Path: "file", StartLine: first, EndLine: last})
		lines := slices.Collect(strings.Lines(text))
		if (err != nil) != (first > max(len(lines), 1)) {
			t.Fatalf("%d lines: %v", len(lines), err)
		}
		if last != 0 {
			lines = lines[:min(last, len(lines))]
		}
		if want := strings.Join(lines[min(max(first-1, 0), len(lines)):], ""); got != want {
			t.Fatalf("got %.80q, want %.80q", got, want)
		}
	})
}

func TestBadCalls(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	f.put("file", "aaa\r\nb\r\n")
	check(errors.Join(syscall.Mkfifo(f.work+"/fifo", 0o644), os.Symlink("loop", f.work+"/loop"),
		os.WriteFile(f.work+"/locked", nil, 0o444)))
	for _, c := range []struct {
		tool string
		args api.Args
		want string
	}{
		{api.ToolRead, api.Args{Path: "none"}, "none: no such file"},
		{api.ToolRead, api.Args{Path: "."}, "is a directory"},
		{api.ToolRead, api.Args{Path: "fifo"}, "not a regular file"},
		{api.ToolRead, api.Args{Path: "loop"}, "too many links"},
		{api.ToolRead, api.Args{Path: "file", StartLine: 2, EndLine: 1}, "not a range"},
		{api.ToolRead, api.Args{Path: "file", StartLine: 3}, "the file has 2"},
		{api.ToolList, api.Args{Path: "fifo"}, "not a directory"},
		{api.ToolWrite, api.Args{}, "empty"},
		{api.ToolWrite, api.Args{Path: "new/"}, "is a directory"},
		{api.ToolWrite, api.Args{Path: "file/new"}, "not a directory"},
		{api.ToolWrite, api.Args{Path: "fifo"}, "not a regular file"},
		{api.ToolWrite, api.Args{Path: "locked"}, "read-only"},
		{api.ToolEdit, api.Args{Path: "dir/none", Old: "a"}, "no such file"},
		{api.ToolEdit, api.Args{Path: "file"}, "is empty"},
		{api.ToolEdit, api.Args{Path: "file", Old: "c"}, "does not occur"},
		{api.ToolEdit, api.Args{Path: "file", Old: "aa"}, "more than once"},
		{api.ToolHTTP, api.Args{Path: "file"}, "no such file tool"},
	} {
		_, err := f.call(c.tool, c.args)
		f.fails(err, c.want)
	}
	f.holds("file", "aaa\r\nb\r\n")
	f.holdsOnly("fifo", "file", "locked", "loop")
}

func TestWrite(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		content := strings.Repeat("\x00\xff\r\n", 500_000)
		check(f.write("a/b/caf\xe9", content))
		f.holds("a/b/caf\xe9", content)

		f.put("script", "old")
		check(errors.Join(os.Chmod(f.work+"/script", 0o761), os.Symlink(f.work+"/script", f.work+"/link"),
			os.Symlink("made", f.work+"/dangling")))
		check(errors.Join(f.write("link", ""), f.write(f.work+"/dangling", "new")))
		f.holds("script", "")
		f.holds("made", "new")
		if mode := must(os.Stat(f.work + "/script")).Mode(); mode != 0o761 {
			t.Errorf("the mode is now %v", mode)
		}
		f.holdsOnly("a", "dangling", "link", "made", "script")
	})
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

// interrupted gives more than a pipe holds, so that the write is under way when it calls interrupt.
func interrupted(interrupt func() error) io.Reader {
	return io.MultiReader(bytes.NewReader(make([]byte, 2<<20)), readerFunc(func([]byte) (int, error) {
		return 0, interrupt()
	}))
}

func TestInterruptedWrite(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		f.put("file", "old")
		for _, path := range []string{"file", "new/file"} {
			_, _, err := f.run(writing(path), interrupted(func() error { return io.ErrUnexpectedEOF }))
			f.fails(err, "unexpected EOF")

			ctx, cancel := context.WithCancel(t.Context())
			_, err = f.runTo(ctx, writing(path), interrupted(func() error {
				cancel()
				<-t.Context().Done()
				return io.EOF
			}), os.Stdout)
			f.fails(err, "canceled")
		}
		f.holds("file", "old")
		f.holdsOnly("file")
	})
}

// A daemon that dies closes both pipes, which must not pass for the end of the content.
func TestClosedPipesCommitNothing(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	req, empty := writing("file"), must(os.Open(os.DevNull))
	defer empty.Close()
	req.Dir, req.Roots = f.work, []string{f.work}
	_, err := serve(t.Context(), req, []*os.File{os.Stdout, empty, empty})
	f.fails(err, "cut short")
	f.holdsOnly()
}

func TestChangeDuringAnApprovedWriteIsKept(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	f.put("file", "old")
	req := writing("file")
	req.Expect = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("old")))
	_, _, err := f.run(req, interrupted(func() error {
		f.put("file", "someone else's")
		return io.EOF
	}))
	f.fails(err, "has changed")
	f.holds("file", "someone else's")
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	f.put("file", "01234567")
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if _, err := f.call(api.ToolEdit, api.Args{Path: "file", Old: fmt.Sprint(i), New: "x"}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	f.holds("file", "xxxxxxxx")
}

func TestCounterAgainstEveryOffset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ab]{0,30}`).Draw(t, "text")
		sought := rapid.StringMatching(`[ab]{1,4}`).Draw(t, "sought")
		got := newCounter(sought, len(text))
		count, last := 0, 0
		for piece := range slices.Chunk([]byte(text), rapid.IntRange(1, 9).Draw(t, "size")) {
			must(got.Write(piece))
		}
		for i := range text {
			if strings.HasPrefix(text[i:], sought) {
				count, last = count+1, i
			}
		}
		if got.count != count || got.last != int64(last) {
			t.Fatalf("%d times, last at %d; want %d and %d", got.count, got.last, count, last)
		}
	})
}

func TestList(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		f.put("a\"\n", "12345")
		check(errors.Join(os.Mkdir(f.work+"/b", 0o755), os.Symlink(f.outside, f.work+"/c"),
			syscall.Mkfifo(f.work+"/d", 0o644)))
		for path, want := range map[string][]Entry{
			"b": {},
			"":  {{"a\"\n", "file", 5}, {"b", "directory", 0}, {"c", "symlink", 0}, {"d", "other", 0}},
		} {
			var got []Entry
			check(json.Unmarshal([]byte(must(f.call(api.ToolList, api.Args{Path: path}))), &got))
			if !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

func TestPathsStayInside(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		check(errors.Join(os.Symlink(f.outside, f.work+"/dir"), os.Symlink("../outside/file", f.work+"/link"),
			os.Symlink("../outside/new", f.work+"/dangling")))
		for _, path := range []string{f.outside + "/file", "../outside/file", "dir/file", "dir/new/file",
			"link", "dangling", f.work + "2/file", "none/../../outside/file"} {
			for _, tool := range []string{api.ToolRead, api.ToolList, api.ToolWrite, api.ToolEdit} {
				if _, err := f.call(tool, api.Args{Path: path, Old: "outside"}); !errors.Is(err, sandbox.ErrNotAllowed) {
					t.Errorf("%s %s: got %v, want a refusal", tool, path, err)
				}
			}
		}
		if _, err := f.call(api.ToolList, api.Args{Path: "dir/../outside"}); err == nil {
			t.Error("a folder outside was listed") // a machine hides it, and any other sandbox refuses it
		}
		check(errors.Join(os.MkdirAll(f.work+"/.git/hooks", 0o755), os.Symlink(".git/hooks", f.work+"/docs")))
		f.fails(f.write("docs/pre-commit", "x"), "name that path itself")
		check(f.write(".git/hooks/pre-commit", "x"))
	})
}

func TestPathsStayInsideWhileALinkComesAndGoes(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	check(errors.Join(os.Mkdir(f.work+"/real", 0o755), os.Symlink(f.outside, f.work+"/link")))
	f.put("real/file", "inside")
	var done atomic.Bool
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for i := 0; !done.Load(); i++ {
			name := f.work + []string{"/real", "/link"}[i%2]
			if os.Rename(name, f.work+"/dir") != nil || os.Rename(f.work+"/dir", name) != nil {
				os.RemoveAll(f.work + "/dir") // a write made the folder
			}
		}
	})
	for range 300 {
		if got, _ := f.call(api.ToolRead, api.Args{Path: "dir/file"}); got == "outside" {
			t.Error("read the file outside")
		}
		_ = f.write("dir/new", "x") // it may land inside, or fail
	}
	done.Store(true)
	swapper.Wait()
	if entries := must(os.ReadDir(f.outside)); len(entries) != 1 {
		t.Errorf("wrote outside: %v", entries)
	}
}

func TestPreview(t *testing.T) {
	eachBackend(t, func(t *testing.T, f *fixture) {
		f.put("file", "one\ntwo\n")
		req := Request{Tool: api.ToolEdit, Args: api.Args{Path: "file", Old: "two", New: "2"}, Preview: true}
		diff, digest, err := f.run(req, nil)
		if want := "--- file\n+++ file\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"; diff != want || err != nil {
			t.Errorf("got %q, %v", diff, err)
		}
		req.Preview, req.Expect = false, digest
		f.put("file", "ONE\ntwo\n")
		_, _, err = f.run(req, nil)
		f.fails(err, "has changed")
		f.put("file", "one\ntwo\n")
		_, _, err = f.run(req, nil)
		check(err)
		f.holds("file", "one\n2\n")

		req = writing("dir/a\nb")
		req.Preview = true
		for content, want := range map[string]string{
			"x\n":                               "--- /dev/null\n+++ \"dir/a\\nb\"\n@@ -0,0 +1 @@\n+x\n",
			"\x00":                              "0 bytes become 1 bytes",
			strings.Repeat("x", MaxDiffBytes+1): "too large",
		} {
			if diff, digest, err := f.run(req, strings.NewReader(content)); !strings.Contains(diff, want) || digest != absent {
				t.Errorf("got %.80q, %s, %v; want %q", diff, digest, err, want)
			}
		}
		f.holdsOnly("file")
	})
}

func TestRedactionMarkers(t *testing.T) {
	f := newFixture(t, sandbox.BackendHost)
	const old = "# shows as [REDACTED]\nkey = secret\n"
	f.put("file", old)
	run := func(req Request, content string) error {
		req.Markers = []string{"", "[REDACTED]"}
		_, _, err := f.run(req, iotest.OneByteReader(strings.NewReader(content)))
		return err
	}
	masked := strings.Replace(old, "secret", "[REDACTED]", 1)
	for _, req := range []Request{
		writing("file"),
		{Tool: api.ToolWrite, Args: api.Args{Path: "file"}, Preview: true},
		{Tool: api.ToolEdit, Args: api.Args{Path: "file", Old: "secret", New: "[REDACTED]"}},
	} {
		if err := run(req, masked); !errors.Is(err, sandbox.ErrNotAllowed) {
			t.Errorf("%+v: got %v, want a refusal", req, err)
		}
	}
	if err := run(writing("file"), "key = [REDACTED]\n"); !errors.Is(err, sandbox.ErrNotAllowed) {
		t.Errorf("as many markers as before, but one over the secret: %v", err)
	}
	editing := func(from, to string) Request {
		return Request{Tool: api.ToolEdit, Args: api.Args{Path: "file", Old: from, New: to}}
	}
	f.fails(run(editing("key = [REDACTED]", "k = [REDACTED]"), ""), "stand for a secret")
	f.holds("file", old)
	check(errors.Join(run(editing("shows as [REDACTED]", "is [REDACTED]"), ""), run(writing("new"), masked)))
	f.holds("file", "# is [REDACTED]\nkey = secret\n")
}

func TestErrorsKeepTheirKind(t *testing.T) {
	_, err := newFixture(t, sandbox.BackendHost).call(api.ToolRead, api.Args{Path: "none"})
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkStream(b *testing.B) {
	const size = 256 << 20
	f := newFixture(b, sandbox.BackendLandlock)
	b.Run("write", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			must(f.runTo(b.Context(), writing("file"), io.LimitReader(readerFunc(func(p []byte) (int, error) {
				return len(p), nil
			}), size), os.Stdout))
		}
	})
	b.Run("read", func(b *testing.B) {
		b.SetBytes(size)
		output, end, err := os.Pipe()
		check(err)
		defer end.Close()
		go copyAll(io.Discard, output) //nolint:errcheck // the tool's own error is checked
		for b.Loop() {
			must(f.runTo(b.Context(), Request{Tool: api.ToolRead, Args: api.Args{Path: "file"}}, nil, end))
		}
	})
}
