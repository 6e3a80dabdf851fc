package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/testkit"
	"wardgate/internal/testkit/rig"
)

// step runs a line, and gives the selector of its row in the timeline.
func (s system) step(line string) string {
	s.t.Helper()
	var result api.Result
	must(s.t, json.Unmarshal([]byte(s.cli("exec", "--json", "code", line).expect(s.t, 0).stdout), &result))
	return "#step-" + result.ID
}

func TestConsoleTimelineShowsAndTakesBack(t *testing.T) {
	onSites(t, strings.Replace(withConsole, "deny-side-effects", "workspace", 1), func(t *testing.T, s site) {
		s.loadsMayFail.Store(true)
		first := s.step("echo one > a.txt")
		second := s.step("echo two > b.txt; touch late.txt")
		third := s.step("echo three >> a.txt")
		s.visit("/#timeline/agent")
		s.sees(second, "b.txt", "late.txt", "exit 0")
		s.click(third + " .diff")
		s.sees("dialog", "modified", "+three")
		s.check("timeline-diff")
		s.click("dialog footer button")

		s.click(first + " .undo")
		s.click("dialog .danger")
		s.sees("dialog .problem", "a.txt") // a later line has changed it
		s.check("timeline-conflict")
		s.click("dialog footer button")
		s.sees(".step", "failed")
		s.click(second + " .undo")
		s.hammer(s.locate("dialog .danger"), 2)
		s.sees(".notices", "2 files")
		if s.exists("b.txt") || s.exists("late.txt") || s.get("a.txt") != "one\nthree\n" {
			t.Error("Undo did not take back that line alone")
		}
		s.sees(".step", "by admin", "late.txt")
		s.click(first + " .undo-since")
		s.click("dialog .danger")
		must(t, rig.Await(func() bool { return !s.exists("a.txt") }))

		job := strings.TrimSpace(s.cli("exec", "--background", "code", "echo serving; sleep 600").expect(t, 0).stdout)
		s.script("scrollTo(0, 0)")
		s.sees("#step-"+job, "running")
		s.sees(".jobs", "running")
		s.click(".jobs .show-output")
		s.sees("dialog .from-end", "serving")
		s.check("timeline-job")
		s.click("dialog footer button")
		s.click(".jobs .deny")
		s.click("dialog .danger")
		s.sees(".jobs", "killed")
		s.cli("jobs", "code").expect(t, 0, "killed")

		s.put("owner.txt", "by hand\n")
		s.step("touch after")
		s.visit("/#timeline/agent")
		s.sees(".unclaimed", "owner.txt")
		s.click(".unclaimed .undo")
		s.click("dialog .danger")
		must(t, rig.Await(func() bool { return !s.exists("owner.txt") }))

		s.launch(s.CLI("exec", "code", "echo 'export A=1' > .envrc"))
		s.tab("approvals")
		s.sees(".request", "protected file", ".envrc", "+export A=1")
		s.check("card-protected")
		s.click(".request .approve")
		must(t, rig.Await(func() bool { return s.exists(".envrc") }))
		s.tab("timeline")
		s.sees(".step .children", "change", ".envrc")
		s.check("timeline-undo")
	})
}

func TestConsoleShowsHostsAndPushes(t *testing.T) {
	needSlow(t)
	if !inPrivateNetwork(t) {
		return
	}
	testkit.Need(t, "curl", "git")
	s := site{system: prepare(t)}
	s.serveForge(s.serveInternet(), "github.example.com", s.Key("FORGE_TOKEN"))
	s.startOnline(strings.Replace(throughGateway, "unlisted: deny", "unlisted: ask", 1), "")
	s.origin = s.URL
	s.step("git clone -q https://github.example.com/acme/site.git")
	for i, width := range []int{phone, desktop} {
		s.browser = openBrowser(t, width)
		s.visit("/hitl#key=" + s.Key("ADMIN_KEY"))
		wait := s.launch(s.CLI("exec", "code", "curl -sS https://packages.example.com/hello https://new.example.com/hello"))
		s.sees(".request", "Connect to a host", "new.example.com:443", "curl -sS")
		s.check("card-host")
		s.click(".request .deny")
		s.enter("reason", "not that host")
		wait().expect(t, 56, "not that host")

		branch := fmt.Sprint("fix-", i+1)
		s.step("cd site && echo 'How to deploy' >> README && echo 'notes' >> NOTES.md")
		s.step("cd site && git add . && git commit -qm 'Say how to deploy'")
		wait = s.launch(s.CLI("exec", "code", "git -C site push -q origin main main:"+branch))
		s.sees(".request:last-child", "Push 2 refs", "acme/site.git", "git -C site push")
		s.sees(".request:last-child .refs", "moves\nrefs/heads/main", "creates\nrefs/heads/"+branch)
		s.check("card-push")
		s.click(".request:last-child .approve")
		wait().expect(t, 0)

		s.cli("exec", "--background", "code", "tail -f site/NOTES.md").expect(t, 0)
		s.visit("/#timeline/agent")
		s.sees(".steps", "git-receive-pack", "new.example.com:443\n1 refused")
		s.sees(".hosts", "packages.example.com:443", "received")
		s.sees(".jobs", "running")
		s.check("timeline")
	}
}
