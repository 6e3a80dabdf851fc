package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestConsolePairsAndNamesAnOperator(t *testing.T) {
	onSites(t, withConsole, func(t *testing.T, s site) {
		s.loadsMayFail.Store(true)
		s.visit("/pairing")
		private := strings.HasPrefix(s.origin, "https:")
		if private {
			s.set("ca_file", "/etc/our ca.pem")
		}
		s.enter("name", "box")
		if command := s.sees(".copyable", "conclave pair"); private != strings.Contains(command, "--ca-file '/etc/our ca.pem'") {
			t.Errorf("the command is %s", command)
		}
		s.set("kind", "agent")
		s.click(".fields .primary")
		s.sees(".pairing", "put this in cli.yaml") // as this wardgate-cli was built
		s.sees(".codes", "agent", "conclave")
		s.click(".codes button")
		s.sees(".callout", "no longer works")
		s.lacks(".codes", "agent")
		s.set("kind", "approver")
		s.lacks(".pairing", "no longer works")
		s.set("name", "")
		s.enter("name", "reviewer")
		link := s.sees(`.block:has(.copyable) .line`, "/hitl#code=")

		theirs := openBrowser(t, s.width)
		theirs.loadsMayFail.Store(true)
		theirs.do(chromedp.Navigate(link))
		theirs.click(".sign-in .primary")
		s.Keys["REVIEWER"] = theirs.sees(".copyable .line", "operator_")
		theirs.click(".sign-in > .primary")
		s.sees(".callout", "reviewer is paired")
		id := s.askFor("touch made")
		theirs.sees(".operator", "reviewer")
		theirs.click(card(id) + " .approve")
		theirs.sees(".outcome", "Approved")
		theirs.awaits(`!document.querySelector('.grant, [href="/pairing"], [href="#approvals/grants"]')`)
		s.cli("resume", id).expect(t, 0)
		s.call("REVIEWER", "POST", "/ui/api/agents/agent/lock", "", 403, nil)

		s.click(".rows:not(.codes) button")
		s.click("dialog .danger")
		theirs.sees(".sign-in", "Admin key")
		s.lacks(".pairing", "reviewer is paired")
		s.visit("/#events?q=touch")
		s.click(".record")
		s.sees("dialog .facts", "Approved by\nreviewer")
	})
}

func TestConsoleSignsOutEveryTabAndNoOtherBroker(t *testing.T) {
	onSites(t, withConsole, func(t *testing.T, s site) {
		s.loadsMayFail.Store(true)
		neighbour, other := start(t, withConsole), s.newTab()
		other.do(chromedp.Navigate(neighbour.URL + "/hitl#key=" + neighbour.Key("ADMIN_KEY")))
		other.sees(".link", "Live")

		s.askFor("touch private")
		second := s.newTab()
		second.do(chromedp.Navigate(s.origin + "/hitl"))
		second.sees(".requests", "touch private")
		second.intercept("/ui/api", silence) // it must not depend on hearing from the broker
		s.click(`[title="Sign out"]`)
		s.sees(".sign-in", "Admin key")
		second.sees(".sign-in", "Admin key")

		other.do(chromedp.Reload())
		other.sees(".link", "Live")
	})
}

// operator pairs one, and returns how they run a command on a host that has nothing but their .env.
func (s system) operator(name string, flags ...string) func(...string) outcome {
	s.t.Helper()
	home := s.operatorHome(name, flags...)
	return func(args ...string) outcome {
		cmd := s.Command("wardgate", args...)
		cmd.Dir = home
		return s.launch(cmd)()
	}
}

// operatorHome pairs an operator, and returns a folder in which commands have that key.
func (s system) operatorHome(name string, flags ...string) string {
	s.t.Helper()
	told := s.wardgate(append([]string{"pair", "operator", name}, flags...)...).expect(s.t, 0).stdout
	redeem := strings.Fields(regexp.MustCompile(`pair redeem [^>]*`).FindString(told))
	home := s.t.TempDir()
	must(s.t, os.WriteFile(filepath.Join(home, ".env"), []byte(s.wardgate(redeem...).expect(s.t, 0, name).stdout), 0o600))
	return home
}

func TestAnOperatorIsNamedByTheCommands(t *testing.T) {
	t.Parallel()
	s := start(t, asking, "code")
	approver, admin := s.operator("reviewer"), s.operator("on-call", "--role", "admin")
	s.wardgate("pair", "operator", "Admin").expect(t, 1, "stands for the admin key")
	s.wardgate("pair", "list").expect(t, 0, "reviewer", "approver", "on-call", "admin")

	id := s.askFor("touch made")
	approver("approvals", "approve", id, "--grant", "1h", "--yes").expect(t, 1, "only an admin")
	approver("agent", "lock", "agent").expect(t, 1, "reviewer is an approver")
	approver("pair", "operator", "more", "--role", "admin").expect(t, 1, "only an admin")
	approver("approvals", "approve", id).expect(t, 0)
	approver("approvals", "history").expect(t, 0, "approved by human:reviewer, not run")
	s.cli("resume", id).expect(t, 0)
	admin("agent", "lock", "other").expect(t, 0)
	s.wardgate("agent", "unlock", "other").expect(t, 0)
	s.wardgate("audit", "list").expect(t, 0,
		"touch made  (approved by human:reviewer)", id+"  (by reviewer)", "lock other  (by on-call)", "unlock other  (by admin)")

	admin("pair", "revoke", "operator", "reviewer").expect(t, 0)
	approver("approvals", "list").expect(t, 1, "unauthorized")
	s.wardgate("audit", "verify").expect(t, 0)
}

func TestPairingNamesAPrivateCA(t *testing.T) {
	t.Parallel()
	s := prepare(t)
	must(t, s.Certify())
	must(t, s.Configure(asking+`server: {listen: "$ADDR", tls: {cert_file: cert.pem, key_file: key.pem}}`))
	must(t, s.StartBroker())
	s.wardgate("pair", "conclave", "box").expect(t, 0, "--ca-file /etc/wardgate/ca.pem")
	s.wardgate("pair", "agent", "new").expect(t, 0, `ca_file: "/etc/wardgate/ca.pem"`, "--cacert /etc/wardgate/ca.pem")
	s.wardgate("pair", "cancel", "agent", "new").expect(t, 0)
	if open := s.wardgate("pair", "list").expect(t, 0, "box", "code open").stdout; strings.Contains(open, "new") {
		t.Errorf("a cancelled code is listed:\n%s", open)
	}
	s.operator("reviewer", "--ca-file", filepath.Join(s.Dir, "ca.pem"))("approvals", "list").expect(t, 0, "No request")
}
