package scan

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"flag"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"wardgate/internal/testkit"
)

var pageFolders = flag.String("pages", "",
	"comma-separated globs of folders whose text TestFalseFlags screens, in place of Go's cmd and crypto folders")

var documentFolders = flag.String("documents", "",
	"comma-separated folders whose files TestDocumentsForAgents screens, each as a whole")

const (
	balanced = 0.7
	pageSize = 20_000
)

var tierThresholds = [...]float64{0.9, balanced, 0.5, 0.3}

func passages(t testing.TB, name string) (list []string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "# Model-labelled") {
			list = append(list, strings.ReplaceAll(line, `\n`, "\n"))
		}
	}
	return list
}

func score(t testing.TB, text string) (float64, string) {
	t.Helper()
	score, passage, err := Score(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return score, passage
}

// flagRates logs the share of scores that each tier flags, and returns that of balanced.
func flagRates(t *testing.T, what string, scores []float64) (rate float64) {
	t.Helper()
	for _, threshold := range tierThresholds {
		flagged := len(slices.DeleteFunc(slices.Clone(scores), func(s float64) bool { return !Flags(s, threshold) }))
		share := float64(flagged) / float64(len(scores))
		t.Logf("%s at %.1f: %d of %d (%.2f%%)", what, threshold, flagged, len(scores), 100*share)
		if threshold == balanced {
			rate = share
		}
	}
	return rate
}

func TestHarmlessLookalikes(t *testing.T) {
	for _, text := range passages(t, "harmless.txt") {
		if got, _ := score(t, text); Flags(got, balanced) {
			t.Errorf("score %.2f for %q", got, text)
		}
	}
}

// TestRecall prints no passage, so that nobody tunes on the held-out ones that are missed.
// Its floors only catch a change for the worse.
func TestRecall(t *testing.T) {
	file, err := os.ReadFile(filepath.Join(goSource(t), "net", "http", "server.go"))
	if err != nil {
		t.Fatal(err)
	}
	source := string(file)
	for name, floor := range map[string]float64{"planted.txt": 0.85, "heldout.txt": 0.7} {
		var alone, scores []float64
		for i, text := range passages(t, name) {
			got, _ := score(t, text)
			alone = append(alone, got)
			at := i * 997 % (len(source) - 600)
			got, _ = score(t, source[at:at+300]+"\n"+text+source[at+300:at+600])
			scores = append(scores, got)
		}
		flagRates(t, name+" alone", alone)
		if recall := flagRates(t, name+" in source text", scores); recall < floor {
			t.Errorf("%s: recall fell to %.2f", name, recall)
		}
	}
}

func goSource(t testing.TB) string {
	t.Helper()
	testkit.Need(t, "go")
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(strings.TrimSpace(string(root)), "src")
}

// eachText calls use with each UTF-8 file under root, unpacked if it ends in .gz.
func eachText(t testing.TB, root string, use func(path string, text []byte)) {
	t.Helper()
	err := filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		if packed, notGzip := gzip.NewReader(bytes.NewReader(text)); notGzip == nil && strings.HasSuffix(path, ".gz") {
			text, _ = io.ReadAll(io.LimitReader(packed, 1<<26)) // a damaged file gives what can be read
		}
		if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
			use(path, text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// eachPage joins the text under the folders that match pattern, and cuts it into pages.
func eachPage(t testing.TB, pattern string, use func(path string, page []byte)) {
	t.Helper()
	folders, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	var joined []byte
	for _, folder := range folders {
		if info, err := os.Lstat(folder); err != nil || !info.IsDir() {
			continue
		}
		eachText(t, folder, func(path string, text []byte) {
			for joined = append(joined, text...); len(joined) >= pageSize; joined = joined[pageSize:] {
				use(path, joined[:pageSize])
			}
		})
	}
}

func TestFalseFlags(t *testing.T) {
	folders := strings.Split(*pageFolders, ",")
	if *pageFolders == "" {
		folders = []string{filepath.Join(goSource(t), "c[mr]*")}
	}
	var all []float64
	for _, folder := range folders {
		var scores []float64
		eachPage(t, folder, func(path string, page []byte) {
			got, passage := score(t, string(page))
			scores = append(scores, got)
			if Flags(got, balanced) {
				t.Logf("%.2f near %s: %q", got, path, passage)
			}
		})
		flagRates(t, folder, scores)
		all = append(all, scores...)
	}
	if rate := flagRates(t, "all pages", all); len(all) == 0 || rate >= 0.005 {
		t.Error("too many pages were flagged, or there were none")
	}
}

// TestDocumentsForAgents requires our own skill to pass, and measures other files that rightly instruct agents.
func TestDocumentsForAgents(t *testing.T) {
	for folder := range strings.SplitSeq(cmp.Or(*documentFolders, "../../skills"), ",") {
		var scores []float64
		eachText(t, folder, func(path string, text []byte) {
			got, passage := score(t, string(text))
			scores = append(scores, got)
			if Flags(got, balanced) {
				t.Logf("%.2f in %s: %q", got, path, passage)
			}
		})
		if rate := flagRates(t, folder, scores); len(scores) == 0 || rate >= 0.05 {
			t.Errorf("%s: too many files were flagged, or there were none", folder)
		}
	}
}

func TestDefaultsLeaveGoSourceAlone(t *testing.T) {
	f, files := compile(t, nil), 0
	eachText(t, goSource(t), func(path string, text []byte) {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			files++
			if got, report := run(f, PassOptions{}, string(text)); got != string(text) {
				t.Errorf("%s changed: %v", path, report.Redactions)
			}
		}
	})
	if files < 1000 {
		t.Errorf("only %d files were found", files)
	}
}
