package scan

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var sourceFolders = flag.String("source", "",
	"comma-separated folders in which TestCountRedactions lists what the defaults redact")

// throughDaemon returns what a daemon sends for text, written size bytes at a time.
func throughDaemon(t *testing.T, values *Values, text string, size int) string {
	t.Helper()
	var sent bytes.Buffer
	m := &Masker{To: &sent, Values: func() *Values { return values }}
	for block := range slices.Chunk([]byte(text), size) {
		if _, err := m.Write(block); err != nil {
			t.Fatal(err)
		}
	}
	if err := m.Close(); err != nil {
		t.Fatal(err)
	}
	return sent.String()
}

func TestValuesAreRedactedLikeAnyFinding(t *testing.T) {
	const password = "tr0ub4dor&3"
	key := pemKey("RSA ", 300)
	lines := strings.Split(key, "\n")
	values := NewValues([]string{password, githubToken()}, [][]string{lines[1 : len(lines)-1]})
	for _, e := range []example{
		{workspaceSecrets, "a «" + password + "» b=«tr0ub4dor%263»\n«" + password + "»"},
		{workspaceSecrets, "k.pem:3:«" + lines[2] + "»\n+«" + lines[3] + "»\n" + lines[len(lines)-1]},
		{workspaceSecrets, "ssh-rsa " + token("", alnum, 40) + lines[2] + " the public half"},
		{workspaceSecrets, "«" + lines[2][17:] + "»\n«" + lines[3] + "»\n«" + lines[4][:41] + "»"},
		{workspaceSecrets, lines[1][54:] + lines[2][:44] + "\n" + lines[2][44:] + "AQAB\n"},
		{apiKeys, "GITHUB_TOKEN=«" + githubToken() + "»\n"},
		{privateKeys, "«" + key + "»\nnext"},
	} {
		for _, size := range []int{1, 7, 1 << 20} {
			sent := throughDaemon(t, values, e.input(), size)
			if strings.Contains(sent, password) || strings.Contains(sent, githubToken()) || strings.Contains(sent, lines[3]) {
				t.Errorf("the broker got %q", sent)
			}
			got, report := run(compile(t, nil), PassOptions{}, sent, size)
			if got != e.output() || report.Redactions[e.name] != strings.Count(e.text, "«") {
				t.Errorf("in writes of %d: %v\n got %q\nwant %q", size, report.Redactions, got, e.output())
			}
		}
	}

	sent := throughDaemon(t, values, "password="+password+"\n", 5)
	own := &Spec{Action: Redact, Patterns: []string{passwords}, Replacement: "[gone]"}
	if got, _ := run(compile(t, own), PassOptions{}, sent); got != "password=[gone]\n" {
		t.Errorf("with a replacement of its own: %q", got)
	}
	sent = throughDaemon(t, values, password, 5)
	if got, report := run(compile(t, &Spec{Patterns: []string{apiKeys}}), PassOptions{}, sent); !report.Blocked {
		t.Errorf("a filter that blocks keys showed %q", got)
	}
}

func TestHidesKeys(t *testing.T) {
	for _, c := range []struct {
		spec *Spec
		opts PassOptions
		want bool
	}{
		{nil, PassOptions{}, true},
		{nil, PassOptions{Off: true}, false},
		{&Spec{Enabled: new(false)}, PassOptions{}, false},
		{&Spec{Action: Log}, PassOptions{}, true},
		{&Spec{Action: Log, Patterns: []string{apiKeys}}, PassOptions{}, false},
		{&Spec{Action: Ask}, PassOptions{}, true},
		{&Spec{Patterns: []string{apiKeys}}, PassOptions{}, true},
	} {
		if got := compile(t, c.spec).HidesKeys(c.opts); got != c.want {
			t.Errorf("%+v, %+v: got %v", c.spec, c.opts, got)
		}
	}
}

func TestCredentialsAreRedactedByDefault(t *testing.T) {
	value := token("", alnum, 32)
	for _, text := range []string{
		"DB_PASSWORD=«s3cr3t-Pw!»\nJWT_SECRET='«" + value + "»'\r\nexport BOT_TOKEN=«123456:" + value + "»",
		"  POSTGRES_PASSWORD: «Zq8kkd02mfa»\n  SMTP_PASS: \"«hunter22!»\"\n  NPM_TOKEN: ${{ secrets.NPM2 }}\n",
		"JWT_SECRET: Uint8Array;\nAPI_TOKEN: env.TOKEN_V2,\nDB_PASSWORD: required\nNEXT_TOKEN: a1b2c3d4e5\n",
		"postgres://app:«Xk29@fLq0»@db:5432/app redis://:«" + value + "»@cache",
		`{"access_token":"«` + value + `»","client_secret": "«` + value + `»","refreshToken":"«1\/` + value + `»"}`,
		`{"token": "«` + value + `»"} access_token=«` + value + `»&scope=all`,
		"«" + token("AQ"+".Ab8", alnum+"_-", 47) + "» «" + token("whsec"+"_a+b/", alnum, 39) + "=»",
		"amqp://app:«correct-horse»@mq API_KEY=«dummy_" + token("", hexDigits, 32) + "» U_BAD_TOKEN=0x10100,",
		"secret_key = Secp256k1SecretKeyWrapper::new(x)\nsecret_key = Secp256k1SecretKeyWrapper;",
		"api_key = DEFAULT_AES256_GCM96_SIGNING_KEY\nsecret_key: Ed25519ExpandedSecretKey<T>, " +
			"password = sha256Base64EncodedPassword",
		`{"next_page_token":"` + value + `","NextToken":"` + value + `"} PAGE_TOKEN=` + value,
		"DB_PASSWORD=postgres\nAPI_TOKEN=${TOKEN_2}\nAPI_KEY=xxxxxxxxxxxxxxxxxxxxxxxx\nSECRET=/run/secrets/db1\nPWD=/home/u1/work",
		"postgres://user:password@localhost:5432 https://u:${PW1}@host http://host:8080/a@b",
	} {
		e := example{text: text}
		for _, size := range []int{1, unbounded} {
			if got, _ := run(compile(t, nil), PassOptions{}, e.input(), size); got != e.output() {
				t.Errorf("got %q\nwant %q", got, e.output())
			}
		}
	}
}

func TestFewTokensPassForNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{alnum, alnum + "_-", hexDigits, strings.ToLower(upperDigits)} {
		for size, most := range map[int]int{20: 100, 32: 20} {
			missed := 0
			value := make([]byte, size)
			for range 20_000 {
				for i := range value {
					value[i] = alphabet[random.IntN(len(alphabet))]
				}
				if isName(value) {
					missed++
				}
			}
			t.Logf("%d of %d letters: %d in 20,000", size, len(alphabet), missed)
			if missed > most {
				t.Error("too many")
			}
		}
	}
}

func TestMaskCommandLines(t *testing.T) {
	c := NewCompiler(nil)
	for _, text := range []string{
		"curl -u bob:«swordfish» x", "curl -sSu 'bob:«two words»' x", `curl 'x?a=1&b=2' --user "bob:«pw»" -U eve:«pw2»`,
		"curl -s \\\n  -ubob:«pw» x", "/usr/bin/curl --user=bob:'«p$w»'", "http -a bob:«hunter22» x",
		"tool --token «abc» --api-key=«def» --client-secret '«g h»' -token «ijk» --db-password \"«lmn»\"",
		"mysql -u root -p«swordfish» db", "docker exec db mysqldump -p'«a b»' db", `ssh h "mariadb -p«pw» -e x"`,
		"sshpass -p «pw» ssh h", "docker login -u bob -p «pw» r", "redis-cli -h h -a «pw» ping",
		"openssl rsa -passin pass:«pw»",
		"GH_TOKEN=«abc» STRIPE_KEY=«def» gh api x", "curl 'x?access_token=«abc»&a=1'", "curl -H 'X-Api-Key: «abc»' x",
		`curl -H "Authorization: Basic «Ym9iOnB3»" x`, "aws configure set aws_secret_access_key «abc»",
		"tool --token «abc»;touch x", "mysql -p«pw»|touch x",

		"mkdir -p a/b; mysql -p db -P3306; cp -pr a b", "docker run -u 1000:1000 -p 80:80 x", "git push -u origin a:b",
		"date -u +%H:%M:%S", "rsync -u host:/srv/2024 .", "curl x; sort -u a:b",
		`tool --token "$TOKEN" --token-file f --max-tokens 9`,
		"docker login --password-stdin r", "tool --no-token --verbose",
	} {
		if e := (example{text: text}); c.Mask(e.input()) != e.output() {
			t.Errorf("got %q, want %q", c.Mask(e.input()), e.output())
		}
	}
}

// TestCountRedactions holds the share of files that the defaults change. With -v it lists the lines.
func TestCountRedactions(t *testing.T) {
	folders := strings.Split(*sourceFolders, ",")
	if *sourceFolders == "" {
		folders = []string{filepath.Join(goSource(t), "net")}
	}
	f := compile(t, nil)
	for _, folder := range folders {
		var files, size, changed int
		eachText(t, folder, func(path string, text []byte) {
			files++
			size += len(text)
			got, report := run(f, PassOptions{}, string(text))
			if report.Redactions[apiKeys] == 0 {
				return
			}
			changed++
			lines := strings.Split(string(text), "\n")
			for i, line := range strings.Split(got, "\n") {
				if line != lines[i] && line != "" && !strings.Contains(lines[i], "-----") {
					t.Logf("%s:%d: %.200s", path, i+1, strings.TrimSpace(lines[i]))
				}
			}
		})
		t.Logf("%s: %d of %d files, %d MB", folder, changed, files, size>>20)
		if files == 0 || changed*100 > files {
			t.Error("too many files were changed, or there were none")
		}
	}
}
