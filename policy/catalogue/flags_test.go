package catalogue

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"wardgate/internal/testkit"
)

// flagsOf lists the read-only flags of an entry, and whether each takes the next argument.
func flagsOf(e *entry) map[string]bool {
	flags := map[string]bool{}
	short, long, _ := strings.Cut(e.reads, " ")
	for i, letter := range short {
		if rest := short[i+1:]; letter != ':' {
			flags["-"+string(letter)] = strings.HasPrefix(rest, ":") && !strings.HasPrefix(rest, "::")
		}
	}
	dashes := "--"
	if e.oneDash {
		dashes = "-"
	}
	for name := range strings.FieldsSeq(long) {
		flags[dashes+strings.TrimSuffix(name, "=")] = strings.HasSuffix(name, "=")
	}
	return flags
}

// readOnlyEntries maps each program and subcommand that has a read-only use to its entry.
func readOnlyEntries(prefix string, table []entry) map[string]*entry {
	all := map[string]*entry{}
	for i := range table {
		e := &table[i]
		for name := range strings.FieldsSeq(e.names) {
			if e.effect == Reads && e.look == nil {
				all[prefix+name] = e
			}
			maps.Copy(all, readOnlyEntries(prefix+name+" ", e.subs))
		}
	}
	return all
}

// A playground is a git repository with a commit, a stash and a changed file.
type playground struct {
	t   *testing.T
	dir string
}

func newPlayground(t *testing.T, program string) playground {
	p := playground{t, t.TempDir()}
	setup := "echo a >x"
	if program == "git" {
		setup += "; git init -q; git add x; git commit -qm a; echo b >x; git stash -q; echo c >x"
	}
	if said := p.run("sh", "-ec", setup); said != "" {
		t.Fatal(said)
	}
	return p
}

// run returns what a program prints.
func (p playground) run(argv ...string) string {
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = p.dir
	cmd.Env = []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, "GIT_OPTIONAL_LOCKS=0",
		"GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.com"}
	out, _ := cmd.CombinedOutput() // the text tells more than the exit code
	return string(out)
}

// state lists every file with its size. Git may refresh its index at any time.
func (p playground) state() string {
	var all strings.Builder
	err := filepath.Walk(p.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.Name() != "index" {
			fmt.Fprintln(&all, path, info.Size())
		}
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return all.String()
}

func isReadOnly(argv []string) bool {
	return Look(argv[0], words(strings.Join(argv[1:], " "))).Effect == Reads
}

// gitRejection matches the other words that git has for an unknown flag, once a flag has changed its mode.
var gitRejection = regexp.MustCompile("^usage: git|^error: unknown option")

// A flag that is wrongly thought to take a value, or not to, could hide the one after it. So each
// flag is followed by an unknown one, which the program must reject unless the first takes a value.
// Every flag of an inert entry is harmless, however it is read.
func TestFlagsTakeValuesAsTheRealProgramsDo(t *testing.T) {
	t.Parallel()
	const (
		unknown = "--zz-unknown"
		// These end the program before it reads on.
		final = "--help --version -version"
		// These are builtins, or are not on every system that runs the tests.
		optional = "command md5 fd fdfind gawk nawk time xxd file hostname pgrep free uptime"
	)
	for command, e := range readOnlyEntries("", slices.Concat(tables()...)) {
		argv := strings.Fields(command)
		if _, err := exec.LookPath(argv[0]); e.inert || e.reads == "" || err != nil && has(optional, argv[0]) {
			continue
		}
		t.Run(command, func(t *testing.T) {
			testkit.Need(t, argv[0])
			t.Parallel()
			p := newPlayground(t, argv[0])
			firstLine := func(args ...string) string {
				line, _, _ := strings.Cut(strings.TrimSpace(p.run(slices.Concat(argv, args)...)), "\n")
				return line
			}
			rejection := firstLine(unknown)
			for flag, takesValue := range flagsOf(e) {
				if has(final, flag) || takesValue && !isReadOnly(slices.Concat(argv, []string{flag, unknown})) {
					continue
				}
				said := firstLine(flag, unknown)
				switch {
				case said == rejection && takesValue && !strings.Contains(firstLine("x", flag), "requires a value"):
					t.Errorf("%s takes no value: %s", flag, said)
				case !takesValue && said != rejection && said != firstLine(flag) && !gitRejection.MatchString(said):
					t.Errorf("%s takes a value: %s", flag, said)
				}
			}
		})
	}
}

// Each listed flag is put before, after and in a bundle with arguments that write. Whatever the
// catalogue then calls read-only is run, and must change nothing.
func TestNoFlagHidesAWrite(t *testing.T) {
	t.Parallel()
	entries := readOnlyEntries("", slices.Concat(tables()...))
	for command, writes := range map[string]string{
		"git log": "--output=out", "git diff": "--output=out", "git shortlog": "--output=out HEAD",
		"git blame": "--output=out x", "git stash list": "--output=out", "git reflog": "--output=out",
		"git config": "core.editor vim", "git branch": "new", "git tag": "new", "git hash-object": "-w x",
		"git symbolic-ref": "HEAD refs/heads/another",
		"tree":             "-o out", "sort": "-o out x", "shuf": "-o out x",
		"uniq": "x out", "sed": "-i p x", "tee": "out",
	} {
		t.Run(command, func(t *testing.T) {
			argv := strings.Fields(command)
			testkit.Need(t, argv[0])
			t.Parallel()
			p := newPlayground(t, argv[0])
			before := p.state()
			for _, args := range disguises(flagsOf(entries[command]), writes) {
				line := strings.Fields(command + " " + args)
				if !isReadOnly(line) {
					continue
				}
				p.run(line...)
				if p.state() != before {
					t.Fatalf("%q is called read-only, but writes", line)
				}
			}
			said := p.run(strings.Fields(command + " " + writes)...)
			if p.state() == before {
				t.Errorf("%s writes nothing, so it shows nothing: %s", writes, said)
			}
		})
	}
}

// disguises combines each flag with arguments that write.
func disguises(flags map[string]bool, writes string) []string {
	var all []string
	first, rest, _ := strings.Cut(writes, " ")
	for flag, takesValue := range flags {
		all = append(all, flag+" "+writes, writes+" "+flag, flag+" -- "+writes)
		if len(flag) == 2 && len(first) == 2 && first[0] == '-' {
			all = append(all, flag+first[1:]+" 1 "+rest)
		}
		for other := range flags {
			if takesValue && len(flag) == 2 && len(other) == 2 {
				all = append(all, other+flag[1:]+" "+writes)
			}
		}
	}
	return all
}

func TestVerdictsWhereProgramsDifferFromGetopt(t *testing.T) {
	for line, want := range map[string]bool{
		"git config core.editor vim --get":      false,
		"git config core.editor --list":         false,
		"git log -pn --output=x":                false,
		"git log --grep --source -S --output=x": false,
		"git shortlog --author -- --output=x":   false,
		"git stash -- list":                     false,
		"git stash list -- --output=x":          false,
		"rg --engine --pre=x y":                 false,
		"tree -Po x out":                        false,
		"tree -aIo x out":                       false,
		"git config --get core.editor vim":      true,
		"git log -n 3 -S--force --grep=-x -- x": true,
		"git branch --sort -committerdate":      true,
		"git stash list":                        true,
		"tree -aL 2 -I node_modules":            true,
		"tree -L2":                              true,
	} {
		if got := isReadOnly(strings.Fields(line)); got != want {
			t.Errorf("%s: read-only is %v", line, got)
		}
	}
}
