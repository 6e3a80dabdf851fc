package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"wardgate/internal/broker/store/storetest"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// The widths of the window. At phone width, clicks are touches.
const (
	desktop = 1280
	phone   = 360
)

// closeChromium ends the browser that all tests share, if one has started it.
var closeChromium = func() {}

var chromium = sync.OnceValues(func() (context.Context, error) {
	path, _ := exec.LookPath("chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopProcess := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	closeChromium = func() {
		closeTab()
		stopProcess()
	}
	return ctx, chromedp.Do(ctx)
})

// browser is a tab that fails its test on anything in the page's console.
type browser struct {
	ctx   context.Context
	t     *testing.T
	width int
	// loadsMayFail is set by a test that makes the broker refuse requests, or takes it away.
	loadsMayFail *atomic.Bool
}

// openBrowser opens a tab that shares no cookies or storage with any other test.
func openBrowser(t *testing.T, width int) browser {
	testkit.Need(t, "chromium")
	shared, err := chromium()
	must(t, err)
	return browser{shared, t, width, new(atomic.Bool)}.newTab(chromedp.WithNewBrowserContext())
}

func (b browser) newTab(options ...chromedp.ContextOption) browser {
	ctx, cancel := context.WithTimeout(b.ctx, 4*time.Minute)
	ctx, closeTab := chromedp.NewContext(ctx, append(options, chromedp.WithNewWindow(true))...)
	b.ctx = ctx
	messages := chromedp.Console(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if !b.loadsMayFail.Load() || !strings.Contains(fmt.Sprint(message), "Failed to load resource") {
				b.t.Errorf("in the browser's console: %v", message)
			}
		}
	})
	b.t.Cleanup(func() {
		closeTab()
		cancel()
		watcher.Wait()
	})
	b.resize(800)
	// Each rig has a CA of its own, which a browser that is already running cannot be given.
	_, err := chromedp.Call(ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	must(b.t, err)
	return b
}

func (b browser) resize(height int64) {
	b.t.Helper()
	var touch []chromedp.EmulateViewportOption
	if b.width == phone {
		touch = append(touch, chromedp.EmulateMobile, chromedp.EmulateTouch)
	}
	b.do(chromedp.EmulateViewport(int64(b.width), height, touch...))
	b.script(`window.drawn = false; requestAnimationFrame(() => (drawn = true))`) // the resize event comes before that
	b.awaits("drawn")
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

func (b browser) script(format string, args ...any) {
	b.t.Helper()
	evaluate[bool](b, "{"+format+"}; true", args...)
}

// awaits waits until an expression is true. It may fail meanwhile, as it does while a page loads.
func (b browser) awaits(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	if rig.Await(func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if !holds {
			time.Sleep(40 * time.Millisecond) // each question costs the browser some work
		}
		return holds
	}) != nil {
		b.t.Fatalf("never true: %s\nThe page:\n%s", expression, evaluate[string](b, "document.body.innerText"))
	}
}

// sees waits until the first element that the selector finds shows the texts, and returns all that it shows.
func (b browser) sees(selector string, texts ...string) string {
	b.t.Helper()
	for _, text := range texts {
		b.awaits(`(window.shown = document.querySelector(%q).innerText) && shown.includes(%q)`, selector, text)
	}
	return evaluate[string](b, "shown")
}

// lacks waits until the first element that the selector finds does not show the text.
func (b browser) lacks(selector, text string) {
	b.t.Helper()
	b.awaits(`!document.querySelector(%q).innerText.includes(%q)`, selector, text)
}

// locate waits until the control is there and enabled, and gives its middle.
func (b browser) locate(selector string) [2]float64 {
	b.t.Helper()
	b.awaits(`(control => {
		control.scrollIntoView({block: "center"});
		const box = control.getBoundingClientRect();
		window.middle = [box.x + box.width / 2, box.y + box.height / 2];
		return control.contains(document.elementFromPoint(...middle));
	})(document.querySelector(%q))`, selector+":not(:disabled)")
	return evaluate[[2]float64](b, "middle")
}

// tap presses and releases a spot. The page is told that it happened then, however late it gets the events.
func (b browser) tap(at [2]float64, then time.Time) {
	b.t.Helper()
	when := input.TimeSinceEpoch(float64(then.UnixMicro()) / 1e6)
	touch := func(kind input.DispatchTouchEventType, points ...*input.TouchPoint) {
		event := input.DispatchTouchEventParams{Type: kind, TouchPoints: append([]*input.TouchPoint{}, points...), Timestamp: when}
		_, err := chromedp.Call(b.ctx, input.DispatchTouchEvent, event)
		must(b.t, err)
	}
	if b.width == phone {
		touch("touchStart", &input.TouchPoint{X: at[0], Y: at[1]})
		touch("touchEnd")
		return
	}
	b.do(chromedp.MouseClickXY(at[0], at[1], func(event *input.DispatchMouseEventParams) { event.Timestamp = when }))
}

// click is a tap that is meant: the page takes an input event as the sign that it does not repeat the last.
func (b browser) click(selector string) {
	b.t.Helper()
	at := b.locate(selector)
	b.script(`dispatchEvent(new Event("input"))`)
	b.tap(at, time.Now())
}

// hammer taps one spot several times, as an impatient finger does.
func (b browser) hammer(at [2]float64, times int) {
	b.t.Helper()
	next := time.Now()
	for range times {
		time.Sleep(time.Until(next))
		b.tap(at, next)
		next = next.Add(150 * time.Millisecond)
	}
}

func (b browser) enter(name, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("[name="+name+"]"), text+kb.Enter))
}

// set gives a control a value, once it can have it, as typing or choosing would.
func (b browser) set(name, value string) {
	b.t.Helper()
	b.awaits(`(control => (control.value = %q) === control.value &&
		["input", "change"].every((type) => control.dispatchEvent(new Event(type, {bubbles: true})))
	)(document.querySelector("[name=%s]"))`, value, name)
}

func (b browser) tab(name string) {
	b.t.Helper()
	b.click(`.tabs [href="/#` + name + `"]`)
	b.sees(".view."+name, "")
}

// intercept answers the page's requests for an address that holds part with what a script's expression gives,
// in which pass() is the real answer. It lasts until the next intercept, or the next page.
func (b browser) intercept(part, answer string) {
	b.t.Helper()
	b.script(`const real = (window.real ??= fetch);
		window.fetch = (url, request) => {
			const pass = () => real(url, request);
			return String(url).includes(%q) ? %s : pass();
		}`, part, answer)
}

// Answers for intercept.
const (
	unreachable = `Promise.reject(new TypeError("cut"))`
	silence     = `new Promise(() => {})`
	unchanged   = `pass()`
)

// site is a broker with a daemon of the conclave called code, and a browser that is signed in to its console.
type site struct {
	system // of the broker that serves the console
	browser
	origin string
}

func (s site) visit(path string) {
	s.browser.t.Helper()
	s.do(chromedp.Navigate("about:blank"), chromedp.Navigate(s.origin+path))
}

// onSites runs a test at both widths: on a broker alone, behind nginx with TLS, and on one of two brokers
// with PostgreSQL. It takes all six only at full size, and in CI one on each kind of site.
func onSites(t *testing.T, config string, test func(*testing.T, site)) {
	needSlow(t)
	alwaysOnSites(t, config, test)
}

func needSlow(t *testing.T) {
	if !slow() {
		testkit.Skip(t, "a browser takes seconds; set WARDGATE_TEST_FULL=1")
	}
}

// alwaysOnSites is onSites for a test that also runs, once, in a plain go test.
func alwaysOnSites(t *testing.T, config string, test func(*testing.T, site)) {
	t.Parallel()
	turn := len(t.Name())
	for i, kind := range []string{"alone", "nginx", "cluster"} {
		for j, width := range []int{phone, desktop} {
			if !full() && ((turn+i+j)%2 == 1 || i > 0 && !slow()) {
				continue
			}
			t.Run(fmt.Sprint(kind, "-", width), func(t *testing.T) {
				t.Parallel()
				test(t, openSite(t, kind, config, width))
			})
		}
	}
}

func openSite(t *testing.T, kind, config string, width int) site {
	var s site
	if kind == "cluster" {
		s.system, _ = cluster(t, config, storetest.DatabaseURL(t))
	} else {
		s.system = start(t, config, "code")
	}
	s.origin = s.URL
	if kind == "nginx" {
		s.origin = "https://" + s.behindNginx()
	}
	s.browser = openBrowser(t, width)
	s.visit("/hitl#key=" + s.Key("ADMIN_KEY"))
	s.sees(".link", "Live")
	return s
}
