package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"wardgate/internal/scan"
)

const maskingConfig = `
agents:
  - {id: ann, key_env: AGENT_KEY}
conclaves:
  code: {key_env: CODE_KEY, cwd: $WORKSPACE, approvals: {mode: auto-all}}
  open: {key_env: OPEN_KEY, cwd: $WORKSPACE, approvals: {mode: auto-all}, filter: {enabled: false}}
  asks: {key_env: ASKS_KEY, cwd: $WORKSPACE, tools: {ask: [file_edit]}}
`

func TestSecretsStayOutOfOutputAndRecords(t *testing.T) {
	t.Parallel()
	const gone, password = scan.DefaultReplacement, "correct-horse-battery"
	s := start(t, maskingConfig, "code", "open", "asks")
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	s.put("deploy.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	s.put(".env", "PORT=5432\nDB_PASSWORD="+password+"\nMODE=production\n")

	const end = "-----END PRIVATE KEY-----\n"
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"exec", "code", "cut -d= -f2 .env"}, "5432\n" + gone + "\nproduction\n"},
		{[]string{"exec", "code", "tail -n 2 deploy.pem"}, gone + "\n" + end},
		{[]string{"read", "--start", "2", "code", "deploy.pem"}, strings.Repeat(gone+"\n", 3) + end},
		{[]string{"exec", "code", "mkdir -p a/b && echo TOKEN=fresh-one > a/b/.env && cut -d= -f2 a/b/.env"}, gone + "\n"},
		{[]string{"exec", "open", "cut -d= -f2 .env"}, "5432\n" + password + "\nproduction\n"},
	} {
		if got := s.cli(c.args...).expect(t, 0); got.stdout != c.want {
			t.Errorf("%q gave %q, want %q", c.args, got.stdout, c.want)
		}
	}
	s.cli("exec", "code", "cut -d= -f2 .env >&2").expect(t, 0, gone, "workspace_secrets (1)")
	s.cli("exec", "code", "tar cf - .env").expect(t, 125, "not an exact copy")

	// The guard knows a value wherever it stands, also in a file that the line does not name.
	const source = "connect('" + password + "')\n"
	s.put("db.py", source)
	for _, line := range []string{
		`echo 'login("` + gone + `")' > db.py`,
		`sed -i 's/connect(.*)/connect(` + gone + `)/' *.py`,
		`sed -i 's/^DB_PASSWORD=.*/PASSWORD="` + gone + `"/' .en?`,
	} {
		s.cli("exec", "code", line).expect(t, 126, "put back")
		if s.get("db.py") != source || !strings.Contains(s.get(".env"), password) {
			t.Fatalf("%q destroyed the password", line)
		}
	}

	wait := s.launchWaiting(s.CLI("edit", "asks", ".env", "--old", "5432", "--new", "6543"))
	id := s.pending().ID
	s.wardgate("approvals", "view", id).expect(t, 0, "+PORT=6543", "DB_PASSWORD="+gone)
	s.wardgate("approvals", "approve", id).expect(t, 0)
	wait().expect(t, 0)

	s.cli("exec", "code", "echo curl -u bob:swordfish --token swordfish; echo mysql -pswordfish").expect(t, 0)
	records := s.wardgate("audit", "export").expect(t, 0, "bob:"+gone, `"workspace_secrets":1`).stdout
	if strings.Contains(records, "swordfish") || strings.Contains(records, password) {
		t.Errorf("the log has a password:\n%s", records)
	}

	s.Keys["WRONG_KEY"] = "not-the-key-of-an-agent"
	s.call("WRONG_KEY", "GET", "/endpoints", "", 401, nil)
	log, err := os.ReadFile(s.Broker.LogFile)
	must(t, err)
	if !strings.Contains(string(log), "wrong key") || strings.Contains(string(log), s.Keys["WRONG_KEY"]) {
		t.Errorf("want a line for the wrong key, without the key:\n%s", log)
	}
}
