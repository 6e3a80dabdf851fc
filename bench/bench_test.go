package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"wardgate/conclave/sandbox/sandboxtest"
	"wardgate/internal/testkit/rig"
)

// TestMain serves as the program that the tables in a private network start again.
func TestMain(m *testing.M) {
	if rig.PrivateNetworkBin() != "" {
		main()
		return
	}
	m.Run()
}

// TestEveryTable runs each row at a tiny size. The rows check their own answers.
func TestEveryTable(t *testing.T) {
	sandboxtest.Need(t)
	var out strings.Builder
	if err := run(t.Context(), options{only: regexp.MustCompile(""), budget: time.Millisecond, shrink: 100}, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, name := range []string{"headline", "CPU time", "sandboxes", "features", "network", "egress", "records", "checkpoints", "jobs", "fleet", "pipelines", "components"} {
		if !strings.Contains(out.String(), "## "+name) {
			t.Errorf("the table %q is missing from\n%s", name, &out)
		}
	}
	if left := rig.Children(os.Getpid()); left != nil {
		t.Errorf("processes %v are left", left)
	}
}

func TestChecksRefuseWrongAnswers(t *testing.T) {
	text := string(planted([]byte(repeat("line %d of the text\n", 1000))))
	good := strings.Replace(text, token, marker, 1)
	for name, c := range map[string]struct {
		check        func() check
		right, wrong string
	}{
		"cut":             {func() check { return exactly([]byte("abc")) }, "abc", "ab"},
		"longer":          {func() check { return exactly([]byte("abc")) }, "abc", "abcd"},
		"changed":         {func() check { return exactly([]byte("abc")) }, "abc", "abd"},
		"lacking":         {func() check { return containing("b") }, "abc", "ac"},
		"refused":         {func() check { return replying(exactly(nil)) }, `{"action":"allow"}`, `{"action":"deny"}`},
		"failed":          {func() check { return replying(exactly(nil)) }, `{"action":"allow"}`, `{"action":"allow","exit_code":1}`},
		"leaked":          {func() check { return filtered([]byte(text)) }, good, text},
		"filtered, cut":   {func() check { return filtered([]byte(text)) }, good, good[:len(good)-1]},
		"filtered, empty": {func() check { return filtered([]byte(text)) }, good, ""},
		"all redacted":    {func() check { return filtered([]byte(text)) }, good, marker},
		"altered":         {func() check { return filtered([]byte(text)) }, good, strings.Replace(good, "line 7 ", "line X ", 1)},
	} {
		first, later := c.check(), c.check()
		if err := later(strings.NewReader(c.right)); err != nil {
			t.Errorf("%s: the right answer got %v", name, err)
		}
		if first(strings.NewReader(c.wrong)) == nil || later(strings.NewReader(c.wrong)) == nil {
			t.Errorf("%s: the wrong answer passed", name)
		}
	}
}
