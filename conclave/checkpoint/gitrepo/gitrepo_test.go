package gitrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/testkit"
)

func TestTheIndexIsReadAsGitReadsIt(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git")
	for _, c := range [][2]string{{"sha1", "2"}, {"sha1", "4"}, {"sha256", "3"}, {"sha256", "4"}} {
		dir := t.TempDir()
		cmd := exec.Command("sh", "-ec", `git init -q --object-format=$0; long=$(printf %0200d 0); mkdir -p a/b a.b $long
			touch a/b/c a/b/d a.b/é $long/$long z; git add .; touch later; git add -N later
			git update-index --index-version $1; git ls-files -z`, c[0], c[1])
		cmd.Dir = dir
		listed, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(filepath.Join(dir, ".git/index"))
		index, err := ParseIndex(data)
		if err != nil || strings.Join(index.Paths, "\x00")+"\x00" != string(listed) {
			t.Fatalf("%q: got %+v, %v", c, index, err)
		}
		if !index.Tracks("a") || !index.Tracks("z") || index.Tracks("a/b/") || index.Tracks("late") {
			t.Errorf("%q: Tracks is wrong", c)
		}
	}
}

var configs = []string{
	"[core]\n\tbare = false\n[remote \"a\\\"b\"]\n\turl = x # note\n",
	"\ufeff[Core] HooksPath=\"a ; b\" ; c\r\n[a.b]flag\n",
	"[user]\nname = a\\\n[core]pager=x\nemail=\"\\\\\"\n[alias]x=y",
	"[user]\nname = a # \\\n[core]\npager = x\n",
}

func TestAConfigIsReadAsGitReadsIt(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git")
	for _, text := range configs {
		git := exec.Command("git", "config", "--file", "-", "--list")
		git.Stdin = strings.NewReader(text)
		listed, err := git.Output()
		settings, ok := ParseConfig(text)
		var got string
		for _, s := range settings {
			key := strings.Join(slices.DeleteFunc([]string{s.Section, s.Subsection, s.Name}, isEmpty), ".")
			got += strings.TrimSuffix(key+"="+s.Value, "=") + "\n"
		}
		if err != nil || !ok || got != string(listed) {
			t.Errorf("%q: got %q, %v; git gives %q, %v", text, got, ok, listed, err)
		}
	}
}

func isEmpty(text string) bool { return text == "" }

func TestWhichSettingsSteer(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		`[core] pager = less`: true, `[diff "x"] textconv = x`: true, `[filter "lfs"] clean = evil`: true,
		`[credential] helper = store`: true, `[url "a"] insteadOf = b`: true, `[alias] st = status`: true,
		`[remote "o"] uploadpack = x`: true, `[remote "o"] url = evil://x`: true, `[branch "m"] remote = ext::x`: true,
		`[submodule "s"] update = !x`: true, `[core] worktree = /`: true, `[delta] pager = x`: true,
		`[tool] run = "a b"`: true, `[merge "x"] driver = x`: true, `[gpg] program = x`: true,
		`[user] name = "A B"`: false, `[remote "o"] url = https://example.com/a.git`: false, `[tool] on = yes`: false,
		`[filter "lfs"] process = git-lfs filter-process`: false, `[branch "m"] merge = refs/heads/m`: false,
	} {
		settings, ok := ParseConfig(text)
		if got := len(Steering(settings, func(string) bool { return false })) > 0; got != want || !ok {
			t.Errorf("%s: steers %v, read %v", text, got, ok)
		}
	}
}

func TestTheHooksOfGitLFSAreKnown(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git-lfs")
	cmd := exec.Command("sh", "-ec", "git init -q; git lfs install --local >/dev/null; cat .git/hooks/pre-push")
	cmd.Dir = t.TempDir()
	hook, err := cmd.Output()
	if err != nil || !IsLFSHook(string(hook)) || IsLFSHook(string(hook)+"evil\n") ||
		IsLFSHook(strings.Replace(string(hook), "This", "$(evil)", 1)) {
		t.Errorf("%s: %v", hook, err)
	}
}

func FuzzParsers(f *testing.F) {
	for _, text := range append(configs, "DIRC\x00\x00\x00\x04\x00\x00\x00\x01"+strings.Repeat("\x00", 70)) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if index, err := ParseIndex([]byte(text)); err == nil && !slices.IsSorted(index.Paths) {
			t.Error("the paths are not sorted")
		}
		settings, _ := ParseConfig(text)
		Steering(settings, func(string) bool { return true })
		answer := func(string, string) ([]byte, error) { return []byte(text), nil }
		if Holds(answer, []string{strings.Repeat("a", 40)}, "a/b", Version{}) {
			t.Error("a made-up answer passed")
		}
	})
}
