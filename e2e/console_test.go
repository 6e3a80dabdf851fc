package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const withConsole = asking + `    commands: {greet: {template: "echo hello {name}", args: [{name: name}]}}
server: {listen: "$ADDR", admin_key_env: ADMIN_KEY, console_exec: true}
`

// A line with markup, a bidirectional override and a terminal escape, and how the pages must show it.
const (
	hostile      = "<img src=x onerror=alert(1)>\u202e\x1b[2K"
	hostileShown = `<img src=x onerror=alert(1)>\u202e\x1b[2K`
)

// seesHostile checks that the hostile line is text in there, and nothing else anywhere.
func (b browser) seesHostile(selector string) {
	b.t.Helper()
	b.sees(selector, hostileShown)
	if evaluate[bool](b, `!!document.querySelector("[onerror]") || /[\u202e\x1b]/.test(document.body.textContent)`) {
		b.t.Errorf("with %s on show, the page holds markup or a raw control character", selector)
	}
}

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	s, b := start(t, withConsole), openBrowser(t, desktop)
	must(t, os.Mkdir(s.Dir+"/clis", 0o755))
	must(t, s.Write("clis/clis.json", `[{"name": "tee", "category": "files", "description": "Copies its input", "install": "coreutils"}]`))
	must(t, s.StartDaemon("code", "clis_dir: $DIR/clis\nallowed_bins: [cat, echo, tee]"))
	b.do(chromedp.Navigate(s.URL + "/ui/"))
	b.enter("key", s.Key("ADMIN_KEY"))
	b.sees(".link", "Live")
	if cookies := evaluate[string](b, "document.cookie"); cookies != "" {
		t.Errorf("scripts can read %s", cookies)
	}

	wait := s.launchWaiting(s.CLI("exec", "code", "echo '"+hostile+"' | tee made"))
	b.seesHostile(".thirds")
	b.tab("approvals")
	b.seesHostile(".request .line")
	b.seesHostile(".request .segments")
	b.click(".request .approve")
	wait().expect(t, 0, hostile)
	b.sees(".request .outcome", "Approved")
	b.click(`[href="#approvals/history"]`)
	b.seesHostile(".rows")

	b.tab("console")
	b.enter("command", "cat made")
	b.sees(".verdict", "allow")
	b.seesHostile(".output")
	b.sees(".state", "exit 0")

	b.tab("graph")
	b.sees(".picture", "code")
	b.sees(".rows", "2 actions")

	b.tab("events")
	b.enter("q", "onerror")
	b.sees(".rows li:only-child", "exit 0")
	b.seesHostile(".rows")
	b.click(".record")
	b.seesHostile("dialog")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.click(`[href="#events/live"]`)
	b.sees(".empty", "Listening")
	s.cli("exec", "code", "echo '"+hostile+"'").expect(t, 0)
	b.seesHostile(".rows")

	b.tab("extensions")
	b.sees(".templates", "greet")
	b.sees(".sections", "Sandbox")
	b.sees(".clis", "tee")

	b.do(chromedp.Navigate(s.URL + "/pairing"))
	b.enter("name", "box")
	s.joinConclave("box", b.sees(".copyable .line", "conclave pair"))
	b.sees(".callout", "box is paired")
	b.do(chromedp.Navigate(s.URL))
	b.sees(".thirds", "box")

	b.do(chromedp.Focus(chromedp.CSS(`[title="Sign out"]`)), chromedp.KeyEvent(kb.Enter))
	b.sees(".sign-in", "Admin key")
}

func TestApprovingFromAPhone(t *testing.T) {
	t.Parallel()
	s, b := start(t, withConsole, "code"), openBrowser(t, phone)
	withdrawn := s.CLI("exec", "code", "touch first")
	gone := s.launchWaiting(withdrawn)
	denied, granted := s.askFor("touch "+strings.Repeat("second", 20)), s.askFor("mkdir -p third")
	b.do(chromedp.Navigate(s.URL + "/hitl#key=" + s.Key("ADMIN_KEY")))
	b.sees(".queue", "3 requests")
	if hash := evaluate[string](b, "location.hash"); hash != "" {
		t.Errorf("the key stays in the address: %s", hash)
	}
	place := func() float64 {
		return evaluate[float64](b, `document.querySelector("#request-%s").getBoundingClientRect().top + scrollY`, granted)
	}
	before := place()

	must(t, withdrawn.Process.Signal(syscall.SIGINT))
	gone()
	b.sees(".request .outcome", "Withdrawn")
	b.click("#request-" + denied + " .deny")
	b.enter("reason", "not today")
	b.sees("#request-"+denied, "Denied")
	s.cli("resume", denied).expect(t, 126, "not today")
	s.askFor("touch fourth")
	b.sees(".requests", "fourth")
	if after := place(); after != before {
		t.Errorf("the third request moved from %v to %v", before, after)
	}
	if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > phone {
		t.Errorf("the page is %d pixels wide", width)
	}

	b.click("#request-" + granted + " .grant")
	b.sees("dialog", "mkdir -p third")
	evaluate[bool](b, `(s => { s.value = "true"; return s.dispatchEvent(new Event("change")) })(document.querySelector("dialog [name=operands]"))`)
	b.sees("dialog", "mkdir -p (any operands)")
	b.click("dialog .primary")
	b.sees("#request-"+granted, "Approved")
	s.cli("exec", "--no-wait", "code", "mkdir -p another").expect(t, 0)
	b.click(`[href="#approvals/grants"]`)
	b.click(".rows button")
	b.click("dialog .danger")
	b.sees(".empty", "No grants")
	s.cli("check", "code", "mkdir -p third").expect(t, 75)
}
