package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"wardgate/internal/testkit/rig"
)

// restart kills the broker, and starts it again.
func (s site) restart() {
	s.loadsMayFail.Store(true)
	s.Broker.Kill()
	must(s.browser.t, s.StartBroker())
	must(s.browser.t, rig.Await(s.serves))
}

func TestConsoleFollowsAnIncident(t *testing.T) {
	onSites(t, withConsole, func(t *testing.T, s site) {
		secret := "ghp_" + strings.Repeat("a1B2", 9)
		s.put("notes", strings.Repeat("filler\n", 1000)+"token "+secret+"\n")
		s.cli("exec", "code", "echo alpha beta").expect(t, 0)
		s.cli("exec", "code", "cat notes absent").expect(t, 1)
		s.launch(s.CLIAs("OTHER_KEY", "exec", "code", "echo gamma"))().expect(t, 0)
		s.cli("exec", "cdoe", "echo mistyped").expect(t, 2)

		s.visit("/#events")
		only := func(name, value, want string) {
			t.Helper()
			s.set(name, value)
			s.sees(".rows li:only-child", want)
			s.set(name, "")
			s.awaits(`document.querySelectorAll(".record").length === 4`)
		}
		only("q", "BETA echo", "alpha beta")
		only("agent", "OTH", "gamma")
		only("show", "refused", "mistyped")
		s.set("scope", "conclave:code")
		s.lacks(".rows", "mistyped")
		s.set("period", "between")
		s.set("until", time.Now().AddDate(0, 0, -2).Format("2006-01-02T15:04"))
		s.sees(".empty", "No records")
		s.set("period", "15")
		s.set("show", "trouble")
		s.do(chromedp.Reload()) // the filters are in the address
		s.sees(".rows li:only-child", "cat notes absent")

		s.click(".record")
		s.sees("dialog .state", "exit 1")
		output := s.sees("dialog .from-end", "absent: No such file", "token ")
		if strings.Contains(output, "a1B2") || len(output) > 4<<10 {
			t.Errorf("it shows %d bytes, which end in %s", len(output), output[len(output)-200:])
		}
		if log := s.wardgate("audit", "export").stdout; strings.Contains(log, "filler") {
			t.Error("the signed log holds output")
		}
		address := evaluate[string](s.browser, "location.hash")
		s.do(chromedp.KeyEvent(kb.Escape))
		s.cli("exec", "code", "ls afterwards").expect(t, 2)
		s.sees(".rows", "afterwards")
		s.visit("/" + address)
		s.sees("dialog", "cat notes absent", "exit 1")
	})
}

func TestConsoleOutlastsACut(t *testing.T) {
	onSites(t, strings.Replace(withConsole, "    cwd:", "    reconnect_grace: 0s\n    cwd:", 1), func(t *testing.T, s site) {
		s.visit("/#events/live")
		s.sees(".empty", "Listening")
		hide := func(hidden bool) {
			s.script(`Object.defineProperty(document, "hidden", {value: %v, configurable: true});
				document.dispatchEvent(new Event("visibilitychange"))`, hidden)
		}
		hide(true)
		s.sees(".callout", "cut")
		s.cli("exec", "code", "echo while hidden").expect(t, 0)
		hide(false)
		s.sees(".rows", "while hidden")

		s.launch(s.CLI("exec", "code", "sleep 600"))
		s.sees(".rows", "sleep 600")
		s.intercept("/events", unreachable)
		s.restart()
		s.cli("exec", "code", "echo during the cut").expect(t, 0)
		s.intercept("/events", unchanged)
		if shown := s.sees(".rows", "during the cut"); strings.Count(shown, "while hidden") != 2 {
			t.Errorf("a start and an end were not each shown once:\n%s", shown)
		}

		s.visit("/#events?q=sleep") // the sign-in has outlasted the restart
		s.sees(".rows li:only-child", "interrupted")
	})
}
