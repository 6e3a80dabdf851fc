package files

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wardgate/internal/api"
	"wardgate/internal/testkit"
)

func found(t testing.TB, root, tool string, args api.Args) []string {
	req := Request{Tool: tool, Args: args, Dir: root, Roots: []string{root}}
	at := must(locate(req))
	defer at.root.Close()
	var out bytes.Buffer
	must(at.find(t.Context(), req, &out))
	return slices.Sorted(strings.Lines(out.String()))
}

func TestFindIgnoresWhatGitDoes(t *testing.T) {
	testkit.Need(t, "git")
	root := must(filepath.EvalSymlinks(t.TempDir()))
	for _, name := range []string{"a", "b.o", "{c}", "d/a", "d/b.o", "d/e/a", "d/e/b.o", "e/d", "e/x/d/a"} {
		check(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		check(os.WriteFile(filepath.Join(root, name), nil, 0o644))
	}
	check(exec.Command("git", "init", "-q", root).Run())
	rule := rapid.SampledFrom([]string{"a", "/a", "*.o", "!b.o", "d/", "d", "/d/*", "!d/e", "**/e/a", "d/**", "d/**/a",
		"{c}", "[ab]*", "# a", "", "a  ", "!a", "e/d", "*", "!*/", "e/**/"})
	rapid.Check(t, func(rt *rapid.T) {
		for _, folder := range []string{".", "d"} {
			text := strings.Join(rapid.SliceOfN(rule, 0, 3).Draw(rt, folder), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(rt, "end"))
			check(os.WriteFile(filepath.Join(root, folder, ".gitignore"), []byte(text), 0o644))
		}
		listed := must(exec.Command("git", "-C", root, "ls-files", "--others", "--exclude-per-directory=.gitignore").Output())
		got := found(t, root, api.ToolFind, api.Args{SearchArgs: api.SearchArgs{Pattern: "*"}})
		if want := slices.Sorted(strings.Lines(string(listed))); !slices.Equal(got, want) {
			rt.Fatalf("found %q, and git %q", got, want)
		}
	})
}

func TestSearchFollowsNoLink(t *testing.T) {
	root, outside := must(filepath.EvalSymlinks(t.TempDir())), t.TempDir()
	check(os.Mkdir(root+"/build", 0o755))
	for path, text := range map[string]string{outside + "/f": "x", root + "/build/f": "x", root + "/.gitignore": "build\nf"} {
		check(os.WriteFile(path, []byte(text), 0o644))
	}
	check(os.Symlink(outside, root+"/folder"))
	check(os.Symlink(outside+"/f", root+"/file"))
	want := []string{"build/f:1:x\n"}
	for _, args := range []api.Args{
		{SearchArgs: api.SearchArgs{Pattern: "x", Ignored: true}},
		{SearchArgs: api.SearchArgs{Pattern: "x"}, Path: "build"},
		{SearchArgs: api.SearchArgs{Pattern: "x"}, Path: "build/f"},
	} {
		if got := found(t, root, api.ToolSearch, args); !slices.Equal(got, want) {
			t.Errorf("%+v found %q", args, got)
		}
	}
}

func TestReplaceAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab.\n")), 1, 5, -1)
	rapid.Check(t, func(rt *rapid.T) {
		from, to := text.Draw(rt, "from"), text.Draw(rt, "to")
		padding := strings.Repeat("-", rapid.SampledFrom([]int{0, 0, 0, 256<<10 - 3}).Draw(rt, "padding")) // to the end of a block
		before := padding + strings.Repeat(text.Draw(rt, "unit"), 8) + "\n"
		want, count := strings.ReplaceAll(before, from, to), strings.Count(before, from)
		if rapid.Bool().Draw(rt, "crlf") {
			before, want = withCRLF(before), withCRLF(want)
		}
		check(os.WriteFile(path, []byte(before), 0o644))
		var after strings.Builder
		got := must(replaceAll(&after, &original{content: strings.NewReader(before), info: must(os.Stat(path))}, from, to))
		if after.String() != want || got != count {
			rt.Fatalf("%d places gave %q, want %q", got, after.String()[len(padding):], want[len(padding):])
		}
	})
}
