package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

const withConsole = asking + `    commands: {greet: {template: "echo hello {name}", args: [{name: name}]}}
server: {listen: "$ADDR", admin_key_env: ADMIN_KEY, console_exec: true}
`

// A line with markup, a bidirectional override and a terminal escape, and how the pages must show it.
const (
	hostile      = "<img src=x onerror=alert(1)>\u202e\x1b[2K"
	hostileShown = `<img src=x onerror=alert(1)>\u202e\x1b[2K`
)

// browser is a headless Chromium that fails its test on anything in the page's console.
type browser struct {
	ctx context.Context
	t   *testing.T
}

func openBrowser(t *testing.T, width int, more ...chromedp.ExecAllocatorOption) browser {
	testkit.Need(t, "chromium")
	path, _ := exec.LookPath("chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, append(options, more...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			t.Errorf("in the browser's console: %v", message)
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopProcess()
		cancel()
		watcher.Wait()
	})
	b := browser{ctx, t}
	b.do(chromedp.EmulateViewport(int64(width), 800))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b browser, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	must(b.t, err)
	return value
}

// sees waits until the first element that the selector finds shows the text, and returns all that it shows.
func (b browser) sees(selector, text string) (shown string) {
	b.t.Helper()
	if rig.Await(func() bool {
		// This fails while a page loads, which is one more way of not showing it yet.
		shown, _ = chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).innerText`, selector)))
		return shown != "" && strings.Contains(shown, text)
	}) != nil {
		b.t.Fatalf("%s never showed %q. The page:\n%s", selector, text, evaluate[string](b, "document.body.innerText"))
	}
	return shown
}

// seesHostile checks that the hostile line is text in there, and nothing else anywhere.
func (b browser) seesHostile(selector string) {
	b.t.Helper()
	b.sees(selector, hostileShown)
	if evaluate[bool](b, `!!document.querySelector("[onerror]") || /[\u202e\x1b]/.test(document.body.textContent)`) {
		b.t.Errorf("with %s on show, the page holds markup or a raw control character", selector)
	}
}

// click waits until the control is there and enabled, and clicks where it is.
func (b browser) click(selector string) {
	b.t.Helper()
	b.sees(selector+":not(:disabled)", "")
	at := evaluate[[2]float64](b, `{
		const control = document.querySelector(%q);
		control.scrollIntoView({block: "nearest"});
		const box = control.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2];
	}`, selector+":not(:disabled)")
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b browser) enter(name, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("[name="+name+"]"), text+kb.Enter))
}

func (b browser) tab(name string) {
	b.t.Helper()
	b.click(`.tabs [href="/#` + name + `"]`)
	b.sees(".view."+name, "")
}

func TestConsoleInABrowser(t *testing.T) {
	s, b := start(t, withConsole), openBrowser(t, 1280)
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
	s, b := start(t, withConsole, "code"), openBrowser(t, 360)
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
	if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > 360 {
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
