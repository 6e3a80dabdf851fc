package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// check requires that what is on show fits the window. With WARDGATE_TEST_SCREENSHOTS, it saves a picture
// in each theme to that folder.
func (b browser) check(name string) {
	b.t.Helper()
	b.awaits(`!document.querySelector(".request:not([data-status]) fieldset:disabled")`)
	wide := evaluate[string](b, `[document.documentElement, ...document.querySelectorAll("dialog, .bar, .card")]
		.filter((each) => each.scrollWidth > Math.min(each.clientWidth, %d) + 1).map((each) => each.tagName + "." + each.className).join()`, b.width)
	if wide != "" {
		b.t.Errorf("%s: too wide: %s", name, wide)
	}
	dir := os.Getenv("WARDGATE_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	height := evaluate[int64](b, `document.querySelector("dialog") ? 800 : Math.max(800, document.documentElement.scrollHeight)`)
	b.resize(height)
	for _, theme := range []string{"dark", "light"} {
		b.script(`document.documentElement.style.colorScheme = %q; scrollTo(0, 0)`, theme)
		b.awaits(`!document.querySelector(".request:not([data-status]) fieldset:disabled")`)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, b.width, theme)), picture, 0o644))
	}
	b.resize(800)
}

func TestConsoleScreensFit(t *testing.T) {
	needSlow(t)
	t.Parallel()
	for _, width := range []int{phone, desktop} {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			t.Parallel()
			s := openSite(t, "alone", strings.Replace(withTiers, "server: {", "server: {console_exec: true, ", 1), width)
			s.cli("exec", "code", "echo hello && ls").expect(t, 0)
			s.cli("exec", "code", "ls -l src tests").expect(t, 2)
			s.cli("exec", "spare", "ls").expect(t, 125)
			s.cli("exec", "code", "bash -c 'ls'").expect(t, 126)
			s.launch(s.CLIAs("FREE_KEY", "exec", "code", "sleep 600"))
			granted := s.askFor("mkdir -p build")
			s.wardgate("approvals", "approve", granted, "--grant", "1h", "--yes").expect(t, 0)
			s.wardgate("agent", "lock", "held", "--reason", "it was looping").expect(t, 0)
			first := s.askFor("git status --short && echo done > log.txt")
			s.askFor("touch " + strings.Repeat("a-long-name ", 300))

			for _, screen := range []struct{ name, address, shows, click, opens string }{
				{"overview", "/", "outage", `.thirds li button.quiet`, "Lock"},
				{"waiting", "/hitl", "a-long-name", ".grant", "For how long"},
				{"linked", "/hitl#" + first, "1 other", ".deny", "why"},
				{"grants", "/#approvals/grants", "mkdir", "", ""},
				{"history", "/#approvals/history", "not run", ".row", "Outcome"},
				{"graph", "/#graph", "actions", "", ""},
				{"events", "/#events?period=between", "running", ".record:has(.warn):not(:has(.extra:empty))", "No such file"},
				{"extensions", "/#extensions", "Rules, top down", "", ""},
			} {
				s.visit(screen.address)
				s.sees("main", screen.shows)
				s.check(screen.name)
				if screen.click != "" {
					s.click(screen.click)
					s.sees("dialog", screen.opens)
					s.check(screen.name + "-dialog")
				}
			}
			s.visit("/#events/live")
			s.sees(".empty", "Listening")
			s.cli("exec", "code", "ls").expect(t, 0)
			s.sees(".rows", "exit 0")
			s.check("live")
			s.tab("console")
			s.enter("command", "echo hello; ls absent")
			s.sees(".state", "exit 2")
			s.sees(".verdict", "at once")
			s.check("console")
			s.visit("/pairing")
			s.set("kind", "approver")
			s.enter("name", "reviewer")
			s.sees(".codes", "reviewer")
			s.check("pairing")
			s.do(chromedp.Navigate(s.sees(".copyable .line", "#code=")))
			s.sees(".sign-in", "Use this code")
			s.check("sign-in")
			s.click(".sign-in .primary")
			s.sees(".sign-in", "You are paired")
			s.check("key")
			s.click(".sign-in > .primary")
			s.sees(".requests", "a-long-name")
			s.check("approver")
		})
	}
}
