package sandbox

import (
	"crypto/md5"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/testkit"
)

// makeWorktree makes the fixture's workspace a worktree of a new repository, and returns that.
func (f *fixture) makeWorktree() string {
	testkit.Need(f, "git")
	main := filepath.Dir(f.work) + "/main"
	check(os.RemoveAll(f.work))
	f.write(main+"/tracked", "one")
	setUp := exec.Command("sh", "-ec", `git init -q; git add .; git -c user.name=T -c user.email=t@example.invalid commit -qm first
		git worktree add -q -b side "$0"`, f.work)
	setUp.Dir = main
	if output, err := setUp.CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, output)
	}
	return main
}

func TestALinkedWorktree(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{IsolationAuto, IsolationNone} {
		f := newFixture(t, func(c *Config) { c.Isolation = isolation })
		main := f.makeWorktree()
		f.succeeds(f.writing(), "sh", "-ec", "echo two >tracked; git commit -qam second")
		if got := f.succeeds(f.readOnly(), "git", "log", "--format=%s"); got != "second\nfirst" {
			t.Errorf("the log is %q", got)
		}
		if f.pool.Isolation() == IsolationNamespaces {
			f.succeeds(f.writing(), "sh", "-ec", "echo 3 >tracked; git stash; git stash pop; git branch b; git gc -q; git branch -d b")
		}
		for _, script := range []string{"cat $0/tracked", "echo >>$0/.git/config", "echo >$0/.git/hooks/post-commit", "mv $0/.git/hooks $0/.git/old"} {
			if _, code := f.run(f.writing(), "sh", "-c", script, main); code == 0 {
				t.Errorf("%s: %s succeeded", isolation, script)
			}
		}
		f.run(f.writing(), "sh", "-c", "echo $PWD >$0/.git/commondir", main)
		if holdsAny(main, ".git/commondir") {
			t.Error("the main repository is left redirected")
		}
		f.denied(f.readOnly(), "git", "branch", "new")

		// A folder that only claims to be a worktree gets nothing.
		pointer := string(must(os.ReadFile(f.work + "/.git")))
		f.work += "-other"
		f.write(f.work+"/.git", pointer)
		f.denied(f.writing(), "cat", main+"/.git/config")
	}
}

func TestTheInterpreterOfAVirtualEnvironment(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	home := filepath.Dir(f.work) + "/owner"
	f.write(home+"/conda/conda-meta/history", "")
	for i, c := range []struct {
		prefix  string
		managed bool
	}{
		{"/.local/share/uv/python/cpython-3.13.0-linux", true},
		{"/.pyenv/versions/3.12.1", true},
		{"/conda", true},
		{"/private", false},
	} {
		prefix, environment := home+c.prefix, fmt.Sprint(f.work, "/project", i, "/.venv")
		f.write(prefix+"/bin/python3", "#!/bin/sh\ncat "+prefix+"/lib/os.py\n")
		f.write(prefix+"/lib/os.py", "library")
		f.write(prefix+"/.condarc", "a token")
		f.write(environment+"/pyvenv.cfg", "home = "+prefix+"/bin\r\nversion = 3\r\n")
		check(os.Symlink(prefix+"/bin/python3", environment+"/python"))
		if output, _ := f.run(f.writing(), "env", environment+"/python"); (output == "library") != c.managed {
			t.Errorf("%s: %s", c.prefix, output)
		}
		f.denied(f.writing(), "cat", prefix+"/.condarc")
	}
}

func TestWhatIsOpenedInEtc(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	etc := &etcFolder{dir: top + "/etc", status: top + "/status"}
	f := &fixture{TB: t}
	status := "Package: tool\nConffiles:\n"
	for _, name := range []string{"tool/shipped", "tool/edited", "tool/closed"} {
		f.write(etc.dir+"/"+name, "password=default")
		status += fmt.Sprintf(" %s/%s %x\n", etc.dir, name, md5.Sum([]byte("password=default")))
	}
	f.write(etc.status, status)
	check(os.Chmod(etc.dir+"/tool/closed", 0o640))
	for name, text := range map[string]string{
		"tool/edited":          "the operator's",
		"tool/added":           "the operator's",
		"pip.conf":             "[global]\n# no password here\nindex-url = https://packages.example.com/simple\n",
		"npmrc":                "//packages.example.com/:_authToken=abc\n",
		"gemrc":                "sources: https://ann:abc@packages.example.com\n",
		"maven/settings.xml":   "<settings><password>abc</password></settings>",
		"maven/toolchains.xml": "<toolchains><!-- <password>\n --></toolchains>",
	} {
		f.write(etc.dir+"/"+name, text)
	}
	readable := func() (names []string) {
		for _, rule := range etc.rules() {
			if rule.access == readAccess {
				names = append(names, strings.TrimPrefix(rule.path, etc.dir+"/"))
			}
		}
		return names
	}
	if got := readable(); !slices.Equal(got, []string{"maven/toolchains.xml", "pip.conf", "tool/shipped"}) {
		t.Errorf("commands may read %q", got)
	}
	f.write(etc.dir+"/tool/shipped", "password=the operator's")
	if slices.Contains(readable(), "tool/shipped") {
		t.Error("a file stays readable after an edit")
	}
}
