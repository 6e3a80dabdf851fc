package checkpoint

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"wardgate/internal/testkit"
)

var oddNames = []string{
	"a", "b", "c", "dir", "a b", "-rf", "new\nline", "\xff\xfe", "é", ".hidden", "x.lock", `back\slash`, "*",
	strings.Repeat("n", 200),
}

// mutate makes a few random changes. Many of those that it tries make no sense, and fail.
func mutate(r *rand.Rand, root string) {
	var all, dirs []string
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && path != root {
			all = append(all, path)
		}
		if err == nil && d.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	fresh := func() string { return filepath.Join(dirs[r.IntN(len(dirs))], oddNames[r.IntN(len(oddNames))]) }
	for range 1 + r.IntN(8) {
		old := fresh()
		if len(all) > 0 {
			old = all[r.IntN(len(all))]
		}
		content := []byte(strings.Repeat(strconv.Itoa(r.IntN(10)), []int{0, 1, 1, 1, 5000, 5000, 600_000}[r.IntN(7)]))
		write := func(path string, flag int) {
			if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW|flag, 0o644); err == nil {
				_, _ = file.Write(content)
				file.Close()
			}
		}
		info, _ := os.Lstat(old)
		switch r.IntN(13) {
		case 0, 1:
			write(fresh(), os.O_TRUNC)
		case 2:
			write(old, []int{0, os.O_APPEND, os.O_TRUNC}[r.IntN(3)])
		case 3: // a write that leaves the time as it was
			if info != nil && info.Mode().IsRegular() {
				write(old, 0)
				_ = os.Chtimes(old, info.ModTime(), info.ModTime())
			}
		case 4, 5:
			_ = os.Mkdir(fresh(), 0o755)
		case 6:
			if info != nil && info.Mode()&fs.ModeSymlink == 0 {
				_ = os.Chmod(old, []fs.FileMode{0o755, 0o700, 0o555, 0o600, 0o444, 0, 0o750 | fs.ModeSetgid}[r.IntN(7)])
			}
		case 7:
			_ = os.Symlink([]string{"a", "dir", "missing", "."}[r.IntN(4)], fresh())
		case 8:
			_ = os.Link(old, fresh())
		case 9:
			_ = syscall.Rename(old, fresh())
		case 10:
			_ = os.RemoveAll(old)
		case 11: // a file and a folder swap
			if _ = os.RemoveAll(old); info != nil && info.IsDir() {
				write(old, 0)
			} else if os.Mkdir(old, 0o755) == nil {
				write(filepath.Join(old, "inner"), 0)
			}
		case 12:
			other := fresh()
			_ = errors.Join(syscall.Rename(old, root+"/swap"), syscall.Rename(other, old), syscall.Rename(root+"/swap", other))
		}
	}
}

// overflow makes more events than inotify queues.
func overflow(t testing.TB, root string) {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	queue, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	a, b := must(os.CreateTemp(root, "")), must(os.CreateTemp(root, ""))
	for range min(queue, 1<<20)/2 + 1 { // two files, since equal events in a row count as one
		must(a.WriteString("x"))
		must(b.WriteString("y"))
	}
	check(t, errors.Join(a.Close(), b.Close()))
}

func seeds(quick, all int) int {
	if os.Getenv("WARDGATE_TEST_FULL") == "1" {
		return all
	}
	return quick
}

func TestRandomChangesAreUndoneExactly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds(12, 400)) {
		r := rand.New(rand.NewPCG(seed, 1))
		w := newWorkspace(t, "")
		for range 6 {
			mutate(r, w.root)
		}
		var ids []string
		var before []picture
		for i := range 10 {
			before = append(before, w.picture())
			id, _ := w.do(func() {
				if seed%6 == 0 && i == 4 {
					overflow(t, w.root)
				}
				mutate(r, w.root)
			})
			ids = append(ids, id)
			if r.IntN(8) == 0 {
				w.restart(nil)
			}
		}
		last := w.picture()
		from := r.IntN(len(ids))
		undoID, _, err := w.undo("ann", ids[from], true)
		check(t, err)
		w.wantPicture(before[from], fmt.Sprintf("seed %d, since %d", seed, from))
		w.mustUndo(undoID)
		w.wantPicture(last, fmt.Sprintf("seed %d, after the undo of the undo", seed))
		for i, id := range slices.Backward(ids) {
			w.mustUndo(id)
			w.wantPicture(before[i], fmt.Sprintf("seed %d, action %d", seed, i))
		}
		w.Close()
	}
}

func TestTheOwnersEditsAreNeverLost(t *testing.T) {
	t.Parallel()
	refusals, undone := 0, 0
	for seed := range uint64(seeds(30, 600)) {
		r := rand.New(rand.NewPCG(seed, 2))
		w := newWorkspace(t, "mkdir dir; echo 1 > dir/a; echo 2 > b")
		var ids []string
		owners := picture{} // the files as the owner left them last
		for range 3 {
			start := w.picture()
			id, _ := w.do(func() { mutate(r, w.root) })
			ids = append(ids, id)
			between := w.picture()
			maps.DeleteFunc(owners, func(name, _ string) bool { return start[name] != between[name] })
			mutate(r, w.root)
			for name, version := range w.picture() {
				if version != between[name] && version[0] != 'd' {
					owners[name] = version
				}
			}
		}
		last := w.picture()
		_, _, err := w.undo("ann", ids[r.IntN(3)], r.IntN(2) == 0)
		if _, conflict := errors.AsType[*ConflictError](err); conflict {
			refusals++
			w.wantPicture(last, fmt.Sprintf("seed %d, after a refusal", seed))
			w.Close()
			continue
		}
		check(t, err)
		undone++
		now := w.picture()
		for name, version := range owners {
			if last[name] == version && now[name] != version {
				t.Errorf("seed %d: the owner's %q was %.20q, and is %.20q", seed, name, version, now[name])
			}
		}
		w.Close()
	}
	if refusals == 0 || undone == 0 {
		t.Errorf("%d refusals and %d undone; want some of each", refusals, undone)
	}
}

// TestMain lets the test binary be a process that takes checkpoints until it is killed.
func TestMain(m *testing.M) {
	if os.Args[0] != "victim" {
		os.Exit(m.Run())
	}
	w := &workspace{root: os.Args[1], held: make(chan Held, 100)}
	w.open(Options{Dir: os.Args[2]})
	r := rand.New(rand.NewPCG(must(strconv.ParseUint(os.Args[3], 10, 64)), 3))
	for {
		id, _ := w.do(func() { mutate(r, w.root) })
		fmt.Println(id)
		if r.IntN(3) == 0 {
			if _, _, err := w.undo("ann", id, false); err != nil {
				panic(err)
			}
		}
	}
}

func TestUndoHoldsAcrossAKillAtAnyPoint(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(4, 4))
	w := newWorkspace(t, "mkdir dir; echo 1 > dir/a; echo 2 > b")
	for round := range seeds(15, 400) {
		mutate(r, w.root)
		start := w.picture()
		first, _ := w.do(func() {})
		w.Close()
		victim := &exec.Cmd{Path: must(os.Executable()), Args: []string{"victim", w.root, w.Dir, strconv.Itoa(round)}}
		victim.Stderr = os.Stderr
		lines := bufio.NewScanner(must(victim.StdoutPipe()))
		check(t, victim.Start())
		for range r.IntN(12) {
			lines.Scan()
		}
		time.Sleep(time.Duration(r.IntN(5000)) * time.Microsecond) // to vary the point
		check(t, victim.Process.Kill())
		if _ = victim.Wait(); victim.ProcessState.Exited() {
			t.Fatal("the victim ended by itself")
		}
		w.restart(nil)
		_, _, err := w.undo("ann", first, true)
		check(t, err)
		w.wantPicture(start, fmt.Sprintf("round %d", round))
	}
}

func TestUndoHoldsWithoutRoom(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "echo kept > a; echo one > .envrc")
	w.restart(func(o *Options) { o.MaxBytes = 1 << 20 })
	start := w.picture()
	recent, _ := w.line("echo changed > a")
	flood, result := w.line("head -c 3000000 /dev/urandom > big")
	if w.names(result.Changed) != "big" {
		t.Errorf("changed %q", result.Changed)
	}
	_, line := w.begin("ann", "")
	w.sh("head -c 1048570 /dev/urandom > .envrc")
	if result := line.End(false); !errors.Is(line.Unsaved, errStoreFull) || len(result.Held) != 1 {
		t.Errorf("with a full store: %v, %+v", line.Unsaved, result)
	}
	line.Close()
	if _, result, err := w.undo("ann", flood, false); err != nil || !result.Final {
		t.Errorf("the undo of the flood: %+v, %v", result, err)
	}
	w.mustUndo(recent)
	w.wantPicture(start, "after the flood")
	if _, line = w.begin("ann", ""); line.Unsaved != nil {
		t.Errorf("with room again: %v", line.Unsaved)
	}
	line.Close()
}

// TestUndoHoldsOnAFullDisk runs itself again in a namespace with a small file system.
func TestUndoHoldsOnAFullDisk(t *testing.T) {
	t.Parallel()
	if os.Getenv("SMALL_DISK") == "" {
		const script = `mount -t tmpfs -o size=24m small "$TMPDIR" && exec "$@"`
		inNamespace := func(args ...string) ([]byte, error) {
			cmd := exec.Command("unshare", append([]string{"-rm", "sh", "-c", script, "sh"}, args...)...)
			cmd.Env = append(os.Environ(), "SMALL_DISK=1", "TMPDIR="+t.TempDir())
			return cmd.CombinedOutput()
		}
		if output, err := inNamespace("true"); err != nil {
			testkit.Skip(t, fmt.Sprintf("cannot mount a small file system: %v: %s", err, output))
		}
		if output, err := inNamespace(must(os.Executable()), "-test.run", t.Name()); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	for seed := range uint64(seeds(6, 60)) {
		r := rand.New(rand.NewPCG(seed, 5))
		w := newWorkspace(t, "mkdir dir; echo 1 > dir/a; echo 2 > b")
		mutate(r, w.root)
		start := w.picture()
		filler := filepath.Join(os.TempDir(), "filler")
		id, _ := w.do(func() {
			mutate(r, w.root)
			w.sh("echo new > unsaved")
			if err := os.WriteFile(filler, make([]byte, 24<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("the disk is not full: %v", err)
			}
		})
		_, line := w.begin("ann", "")
		if line.Unsaved == nil {
			t.Errorf("seed %d: a checkpoint on a full disk counts as whole", seed)
		}
		line.Close()
		_, _, err := w.undo("ann", id, false)
		if err != nil && !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("seed %d: %v", seed, err)
		}
		check(t, os.Remove(filler))
		if seed%2 == 0 {
			must(w.List(context.Background(), 1))
			w.restart(nil)
		}
		_, _, err = w.undo("ann", id, seed%2 == 0)
		check(t, err)
		w.wantPicture(start, fmt.Sprintf("seed %d", seed))
		w.Close()
		check(t, os.RemoveAll(filepath.Dir(w.root)))
	}
}
