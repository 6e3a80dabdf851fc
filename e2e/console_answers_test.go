package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"wardgate/internal/broker/admin"
	"wardgate/internal/broker/store"
)

func card(id string) string { return "#request-" + id }

func (s system) statusOf(id string) store.Status {
	s.t.Helper()
	var a admin.Approval
	s.call("ADMIN_KEY", "GET", "/ui/api/approvals/"+id, "", 200, &a)
	return a.Status
}

// records counts the records that a search finds.
func (s system) records(query string) int {
	s.t.Helper()
	var page struct{ Records []struct{} }
	s.call("ADMIN_KEY", "GET", "/ui/api/audit?"+query, "", 200, &page)
	return len(page.Records)
}

func TestConsoleRepeatedTapsAnswerOneRequest(t *testing.T) {
	alwaysOnSites(t, withConsole, func(t *testing.T, s site) {
		other := s.askFor("rm b.txt")
		for control, want := range map[string]store.Status{".deny": store.Denied, ".grant": store.Approved} {
			id := s.askFor("touch q" + control)
			s.click(card(id) + " " + control)
			s.locate("dialog footer button:last-child")
			// Whatever the layout, the dialog's button now lies over the other request's Approve.
			s.script(`const approve = document.querySelector(%q), box = document.querySelector("dialog");
				approve.scrollIntoView({block: "center"});
				const [to, from] = [approve, box.querySelector("footer button:last-child")].map((e) => e.getBoundingClientRect());
				box.style.translate = (to.right - from.right) + "px " + (to.y - from.y) + "px";
				dispatchEvent(new Event("input"))`, card(other)+" .approve")
			at := s.locate("dialog footer button:last-child")
			s.hammer(at, 7)
			s.sees(card(id)+" .outcome", "ed")
			s.locate(card(other) + " .approve")
			if !evaluate[bool](s.browser, `!!document.elementFromPoint(%v, %v).closest(%q)`, at[0], at[1], card(other)+" .approve") {
				t.Error("the taps did not fall on the other request's Approve")
			}
			if got, untouched := s.statusOf(id), s.statusOf(other); got != want || untouched != store.Pending {
				t.Fatalf("after %s, the request is %s and the other is %s", control, got, untouched)
			}
		}
	})
}

func TestConsoleALinkShowsItsOwnRequest(t *testing.T) {
	onSites(t, withConsole, func(t *testing.T, s site) {
		s.loadsMayFail.Store(true)
		s.askFor("rm b.txt")
		id := s.askFor("echo x > file")
		s.visit("/hitl#" + id)
		if shown := s.sees(".linked .request", id, "echo x > file", "Writes to a file"); strings.Contains(shown, "Cannot write") {
			t.Errorf("the card says %s", shown)
		}
		s.sees(".others", "1 other request")
		s.lacks("main", "rm b.txt")

		s.wardgate("approvals", "approve", id).expect(t, 0)
		s.sees(".outcome", "Approved")
		s.visit("/hitl#" + id)
		s.sees(".linked", "This request is over", "Approved")
		s.awaits(`!document.querySelector(".approve:enabled")`)
		s.script(`location.hash = "mistyped"`)
		s.sees(".linked", "No request has this id")

		s.click(`[href="#approvals/history"]`)
		s.sees(".rows", "approved, not run yet")
		s.cli("resume", id).expect(t, 0)
		s.visit("/hitl#approvals/history")
		s.sees(".rows", "exit 0")
		s.lacks(".rows", "not run")
	})
}

func TestConsoleAnswersThatDoNotArrive(t *testing.T) {
	onSites(t, withConsole, func(t *testing.T, s site) {
		id := s.askFor("touch " + strings.Repeat("long", 1000) + "-end")
		s.sees(card(id), "more characters", "-end")
		if height := evaluate[int](s.browser, `document.querySelector(%q).offsetHeight`, card(id)); height > 800 {
			t.Errorf("the card is %d pixels high", height)
		}
		s.click(card(id) + " .line .unfold")
		s.sees(card(id), strings.Repeat("long", 1000))

		s.intercept("/approve", silence)
		s.click(card(id) + " .approve")
		s.sees(card(id), "Sending your approval")
		s.intercept("/deny", unreachable)
		s.click(card(id) + " .deny")
		s.enter("reason", "typed once")
		s.sees("dialog .problem", "cannot be reached")
		s.intercept("/deny", unchanged)
		s.click("dialog .danger")
		s.sees(card(id)+" .outcome", "Denied")
		s.cli("resume", id).expect(t, 126, "typed once")

		// With the broker out of reach, a card still knows when its time is up.
		id = s.askFor("touch late")
		s.locate(card(id) + " .approve")
		s.intercept("/ui/api", silence)
		s.script(`const now = Date.now; Date.now = () => now() + 3600e3`)
		s.sees(card(id)+" .outcome", "Expired")
		s.awaits(`!document.querySelector(".approve:enabled")`)
	})
}

func TestConsoleRunsALineOnceAndToItsEnd(t *testing.T) {
	onSites(t, withConsole, func(t *testing.T, s site) {
		s.wardgate("agent", "lock", "other").expect(t, 0)
		s.visit("/")
		s.sees(".thirds", "locked")
		s.hammer(s.locate(".thirds .badge.bad + button"), 2)
		s.lacks(".thirds", "locked")
		if n := s.records("phase=admin&q=unlock"); n != 1 || evaluate[bool](s.browser, `!!document.querySelector("dialog")`) {
			t.Errorf("a double click signed %d unlocks, or opened a dialog", n)
		}

		s.tab("console")
		s.set("command", "echo x > file")
		s.sees(".verdict", "Writes to a file")
		s.set("command", "echo once")
		s.sees(".verdict", "at once")
		s.hammer(s.locate(".console footer .primary"), 2)
		s.sees(".state", "exit 0")
		if n := s.records("phase=start&q=once"); n != 1 {
			t.Errorf("a double click ran the line %d times", n)
		}

		s.set("command", "")
		s.enter("command", "echo begun; sleep 600")
		s.sees(".output", "begun")
		s.tab("events")
		s.sees(".record", "sleep 600", "running")
		s.tab("console")
		s.set("command", "echo second")
		s.click(".console footer .primary")
		s.sees("dialog", "still running", "sleep 600")
		s.do(chromedp.KeyEvent("\x1b"))
		s.sees(".state", "running")
		if evaluate[bool](s.browser, `dispatchEvent(new Event("beforeunload", {cancelable: true}))`) {
			t.Error("the page can be left without a warning")
		}
		if n := s.records("phase=end&q=sleep"); n != 0 {
			t.Error("the line was ended")
		}
		s.click(".console footer .primary")
		s.click("dialog .danger")
		s.sees(".output", "second")
		s.sees(".state", "exit 0")
	})
}
