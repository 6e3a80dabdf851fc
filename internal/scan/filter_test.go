package scan

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

const gone = DefaultReplacement

// token returns prefix and n characters of alphabet. Tokens are made at run time, so that no
// secret scanner finds one in the repository.
func token(prefix, alphabet string, n int) string {
	random := rand.New(rand.NewPCG(uint64(n), uint64(len(prefix))))
	for range n {
		prefix += string(alphabet[random.IntN(len(alphabet))])
	}
	return prefix
}

const (
	upperDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	alnum       = upperDigits + "abcdefghijklmnopqrstuvwxyz"
	hexDigits   = "0123456789abcdef"
	visa        = "4111" + "111111111111"
)

func githubToken() string { return token("ghp"+"_", alnum, 36) }

func pemKey(label string, size int) string {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: label + "PRIVATE KEY", Bytes: body})))
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func compile(t failer, spec *Spec, secrets ...string) *Filter {
	t.Helper()
	f, err := NewCompiler(secrets).Compile(spec)
	if err != nil {
		t.Fatalf("Compile: %v", err)
	}
	return f
}

func redacting(names ...string) *Spec { return &Spec{Action: Redact, Patterns: names} }

// run passes text through f in writes of the given sizes, which repeat; with none, in one write.
func run(f *Filter, opts PassOptions, text string, sizes ...int) (string, Report) {
	var out bytes.Buffer
	pass := f.Begin(opts)
	w := pass.Writer(&out)
	for i := 0; len(text) > 0; i++ {
		n := len(text)
		if len(sizes) > 0 {
			n = min(n, sizes[i%len(sizes)])
		}
		if _, err := w.Write([]byte(text[:n])); err != nil {
			break
		}
		text = text[n:]
	}
	report := pass.End()
	return out.String(), report
}

// example is a text in which «» enclose what is to be found.
type example struct{ name, text string }

func (e example) input() string { return strings.NewReplacer("«", "", "»", "").Replace(e.text) }

func (e example) output() string {
	text := e.text
	for strings.Contains(text, "«") {
		before, rest, _ := strings.Cut(text, "«")
		found, after, _ := strings.Cut(rest, "»")
		text = before + gone + strings.Join(regexp.MustCompile(`\r?\n`).FindAllString(found, -1), "") + after
	}
	return text
}

func examples() []example {
	key := pemKey("RSA ", 300)
	lines := strings.Split(key, "\n")
	numbered := ""
	for i, line := range lines[1:] {
		numbered += fmt.Sprintf("\nconfig/deploy-key.pem:%d:%s", i+2, line)
	}
	list := []example{
		{apiKeys, "Authorization: Bearer «" + token("", alnum, 40) + "»\r\n"},
		{apiKeys, "API_KEY=«" + token("", hexDigits, 32) + "» next"},
		{apiKeys, `"apiToken": "«` + token("", alnum, 24) + `»"`},
		{apiKeys, "aws_secret_access_key = «" + token("", alnum+"/+", 40) + "»"},
		{apiKeys, `line\n«` + githubToken() + `»\tmore \u003c«` + githubToken() + "» a%3D«" + githubToken() + "»"},
		{apiKeys, "\x1b[01;31m\x1b[K«" + githubToken() + "»\x1b[m"},
		{apiKeys, "task-management-and-planning-tool sk-ecdsa-sha2-nistp256-cert-v01@openssh.com"},
		{apiKeys, "apiKey = config.Providers.OpenAI.DefaultKey\napi_key: YOUR_API_KEY_GOES_RIGHT_HERE\nsecretKey := " +
			"x25519PrivateKeyFrom32ByteSeed(seed)"},
		{privateKeys, "a\n«" + key + "»\nb\n«" + pemKey("", 48) + "»\n"},
		{privateKeys, "«" + strings.ReplaceAll(pemKey("OPENSSH ", 200), "\n", "\r\n") + "»\r\n"},
		{privateKeys, "key: |\n  «" + strings.ReplaceAll(key, "\n", "\n  ") + "»\nnext: 1"},
		{privateKeys, "-«" + strings.ReplaceAll(key, "\n", "\n-") + "»\n context"},
		{privateKeys, "«" + strings.ReplaceAll(key, "\n", " ") + "» after"},
		{privateKeys, `{"key":"«` + strings.ReplaceAll(key, "\n", `\n`) + `»\n","id":1}`},
		{privateKeys, `"«` + strings.ReplaceAll(key, "\n", "\\n\" +\n\t\"") + `»"`},
		{privateKeys,
			"«" + lines[0] + "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n" + strings.Join(lines[1:], "\n") + "»"},
		{privateKeys, "config/deploy-key.pem:1:«" + lines[0] + numbered + "»\n"},
		{privateKeys, "«" + lines[0] + numbered[:strings.Index(numbered, lines[4])] + lines[4] + "»\n"},
		{privateKeys, "«" + strings.Join(lines[:4], "\n") + "»\nplain text follows\n"},
		{privateKeys, "«" + key[:len(lines[0])+75] + "»"},
		{privateKeys, `{"key":"«` + strings.Join(lines[:3], `\n`) + `»","sum":"` + token("", hexDigits, 64) + `"}`},
		{privateKeys, "«" + key + "»\n" + strings.ReplaceAll(key, "RSA PRIVATE KEY", "CERTIFICATE")},
		{privateKeys, "A key file starts with " + lines[0] + " on a line of its own."},
		{passwords, "password=«hunter2» DB_PASSWD: «p&ss;w0rd» pwd: abc"},
		{passwords,
			`{"password": "«two \"words\"»", "secret": null, "note": "{\"pwd\":\"«abcd»\"}", "ask": "password:"}, {"a": 1}`},
		{passwords, "login --password «s3cret» postgres://app:«pw»@db/app secret = '«a b c»'"},
		{otpCodes, "Your code is «482913». PIN: «1234», barcode 12345678, code 123, code 1234567890"},
		{verificationLinks, "<«https://a.example/verify/abc»> «http://a.example/x?id=1&token=9» https://a.example/docs"},
		{ssn, "SSN: «123456789», BSN «123 45 6782», «078-05-1120», 000-12-3456, part-078-05-1120, 123456789"},
		{passport, "Passport no. «X1234567», paspoortnummer: «NX12AB345», passport control"},
		{creditCards,
			"«" + visa + "», «5555 5555 5555 4444». «3782-822463-10005» 4111111111111112 0." + visa + " order_id=" + visa},
		{emails, `to «jo.ann+x@mail.example.org», \n«bo@example.com» \u003c«cy@example.com»\u003e pkg@v1.2.3`},
		{phones, "«+31 6 12345678», «(415) 555-2671» «415-555-2671». 2027-01-02 10.0.0.1 +2027-01-02 10 +3.141592653"},
	}
	for _, vendor := range []string{
		token("sk"+"-", alnum, 48), token("sk"+"-proj-", alnum+"_-", 120), token("sk"+"-ant-api03-", alnum+"_-", 95),
		githubToken(), token("github"+"_pat_", alnum+"_", 82), token("glpat"+"-", alnum, 20),
		token(token(token("ghs"+"_1234_", alnum, 36)+".", alnum, 300)+".", alnum+"_-", 86),
		token("xoxb"+"-1234567890-", alnum, 24), token("AK"+"IA", upperDigits, 16), token("AI"+"za", alnum, 35),
		token("sk"+"_live_", alnum, 24), token("npm"+"_", alnum, 36), token("hf"+"_", alnum, 34),
		token(token("SG"+".", alnum, 22)+".", alnum, 43), token("dop"+"_v1_", hexDigits, 64),
		token("cfut"+"_", alnum, 48), token("sntryu"+"_", hexDigits, 64), token("sntrys"+"_eyJ", alnum+"+/=_", 150),
		token("sntrym"+"_eyJ", alnum+"+/=_", 150), token("sk"+"_org_live_", alnum, 120), token("GR"+"1348941", alnum, 20),
		token("AB"+"SK", alnum+"+/", 127) + "=", token("bedrock"+"-api-key-", alnum+"+/", 400),
		token("AGE-SECRET"+"-KEY-1", upperDigits, 58), token("AGE-SECRET"+"-KEY-PQ-1", upperDigits, 58),
	} {
		list = append(list, example{apiKeys, "«" + vendor + "» KEY_«" + vendor + "»"})
	}
	return list
}

func TestBuiltinPatterns(t *testing.T) {
	for _, e := range examples() {
		f := compile(t, redacting(e.name))
		for _, size := range []int{1, 7, unbounded} {
			got, report := run(f, PassOptions{}, e.input(), size)
			if got != e.output() || report.Redactions[e.name] != strings.Count(e.text, "«") {
				t.Errorf("%s in writes of %d: %v\n got %q\nwant %q", e.name, size, report.Redactions, got, e.output())
				break
			}
		}
	}
}

func TestRealKeyIsRedactedByDefault(t *testing.T) {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	got, report := run(compile(t, nil), PassOptions{},
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	if notices := report.Notices(); got != gone+"\n\n\n" || len(notices) != 1 ||
		!strings.Contains(notices[0], "private_keys (1)") {
		t.Errorf("got %q with notices %q", got, notices)
	}
}

func TestRedactedJSONStaysValid(t *testing.T) {
	f := compile(t, redacting(builtinNames()...))
	documents := []string{
		`{"card":` + visa + `,"cards":[` + visa + ",\n" + visa + `],"s":"a,` + visa +
			`","pin": 123456,"password":98765,"ssn":123456789}`,
		`{"inner":"{\"card\":` + visa + `}","secret":true,"password":{"a":1},"x":"password: ","y":["secret=","b"]}`,
	}
	for _, e := range examples() {
		document, _ := json.Marshal(map[string]any{
			"a": e.input(),
			"b": []string{"\n" + e.input() + "\n", "<" + e.input() + `\`},
		})
		documents = append(documents, string(document))
	}
	for _, document := range documents {
		if got, _ := run(f, PassOptions{}, document, 5); !json.Valid([]byte(got)) || strings.Contains(got, githubToken()) {
			t.Errorf("%s\nbecame %s", document, got)
		}
	}
}

func TestBrokerSecretsAreAlwaysMasked(t *testing.T) {
	const secret = `p@ss/w"rd <&>+~?>> 9f8e7d`
	quoted, _ := json.Marshal(secret)
	spellings := []string{secret, string(quoted), `p@ss\/w\"rd <&>+~?>> 9f8e7d`,
		"p%40ss%2Fw%22rd+%3C%26%3E%2B~%3F%3E%3E+9f8e7d",
		"p%40ss%2fw%22rd+%3c%26%3e%2b~%3f%3e%3e+9f8e7d",
		"p%2540ss%252Fw%2522rd%2B%253C%2526%253E%252B~%253F%253E%253E%2B9f8e7d",
		"p@ss/w&#34;rd &lt;&amp;&gt;+~?&gt;&gt; 9f8e7d", "p@ss/w&quot;rd &lt;&amp;&gt;+~?&gt;&gt; 9f8e7d"}
	for _, prefix := range []string{"", "u:", "bob:"} {
		data := []byte(prefix + secret + "\n")
		spellings = append(spellings, base64.StdEncoding.EncodeToString(data), base64.RawURLEncoding.EncodeToString(data))
	}
	for _, spec := range []*Spec{nil, {Enabled: new(false)}, {Action: Log}, {Action: Redact, SSEMode: "passthrough"}} {
		f := compile(t, spec, secret, "", "ab")
		for _, opts := range []PassOptions{{}, {Off: true}, {Live: true}} {
			for _, text := range spellings {
				got, report := run(f, opts, "ab"+text+"y", 3)
				if !strings.HasPrefix(got, "ab") || len(got) > len(gone)+12 || report.Redactions[brokerSecrets] != 1 {
					t.Errorf("%+v, %+v: %q became %q", spec, opts, text, got)
				}
			}
		}
	}
}

func TestWrappedBase64OfALongSecret(t *testing.T) {
	secret := token("", alnum, 90)
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	if got, _ := run(compile(t, nil, secret), PassOptions{}, encoded[:76]+"\n"+encoded[76:]); got != gone+"\n"+gone {
		t.Errorf("got %q", got)
	}
}

func manySecrets() []string {
	secrets := make([]string, 10_000)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range secrets {
		secrets[i] = fmt.Sprintf("%016x%016x%016x", random.Uint64(), random.Uint64(), random.Uint64())
	}
	return secrets
}

func TestTenThousandSecrets(t *testing.T) {
	secrets := manySecrets()
	got, _ := run(compile(t, nil, secrets...), PassOptions{}, strings.Join(secrets, ","), 1000)
	if got != strings.Repeat(","+gone, len(secrets))[1:] {
		t.Error("not every secret was masked")
	}
}

func TestEqualSpecsShareAFilter(t *testing.T) {
	c := NewCompiler(nil)
	a, _ := c.Compile(redacting(emails))
	b, _ := c.Compile(redacting(emails))
	other, _ := c.Compile(redacting(phones))
	if a != b || a == other {
		t.Errorf("equal shared: %v; different shared: %v", a == b, a == other)
	}
}

func TestBadSpecs(t *testing.T) {
	for want, spec := range map[string]*Spec{
		`patterns[1]: unknown pattern "api_key"; the nearest is "api_keys"`: redacting(ssn, "api_key"),
		`action: unknown action "redakt"; the nearest is "redact"`:          {Action: "redakt"},
		`sse_mode: unknown mode "pass"`:                                     {SSEMode: "pass"},
		"custom_patterns[0].pattern: error parsing regexp":                  {CustomPatterns: []CustomPattern{{Pattern: "a("}}},
		"custom_patterns[0]: a custom pattern needs a pattern":              {CustomPatterns: []CustomPattern{{Name: "x"}}},
	} {
		if _, err := NewCompiler(nil).Compile(spec); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
