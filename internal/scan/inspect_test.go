package scan

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
)

func TestMask(t *testing.T) {
	c := NewCompiler([]string{testSecret})
	key := pemKey("EC ", 120)
	begin, body, _ := strings.Cut(key, "\n")
	for _, text := range []string{
		"", "git commit -m 'fix the password prompt'",
		"curl -H 'Authorization: Bearer «" + token("", alnum, 32) + "»' https://bo:«pw»@host/«" + testSecret + "»",
		"PGPASSWORD=«hunter2» psql --password «hunter2»",
		"cat > k <<EOF\n«" + key + "»\nEOF",
		// No command may hide from an approver inside something that looks like a secret.
		"echo password=«abcd»;touch x", `echo "password='«abcd »; touch x; echo "'"`,
		"echo " + begin + "; touch x; echo " + body,
	} {
		input := example{text: text}.input()
		want := regexp.MustCompile(`«[^»]*»`).ReplaceAllString(text, gone)
		if got := c.Mask(input); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLeak(t *testing.T) {
	c := NewCompiler([]string{testSecret})
	file := base64.StdEncoding.EncodeToString([]byte("# ??? >>> settings of the nightly job\nTOKEN=" +
		githubToken() + "\n"))
	for text, want := range map[string]string{
		"q=" + githubToken(): apiKeys,
		"q=" + strings.ReplaceAll(githubToken(), "_", "%5F") + "%":                        apiKeys,
		"key=" + url.QueryEscape(pemKey("", 100)):                                         privateKeys,
		"card=5555+5555+5555+4444":                                                        creditCards,
		`{"number":` + visa + `}`:                                                         creditCards,
		"note=078%2D05%2D1120":                                                            ssn,
		strings.Repeat("x ", 200_000) + testSecret:                                        brokerSecrets,
		`{"content":"` + file + `"}`:                                                      apiKeys,
		`{"content":"` + strings.ReplaceAll(file[:76]+`\r\n`+file[76:], "/", `\/`) + `"}`: apiKeys,
		"Content-Transfer-Encoding: base64\r\n\r\n" + file[:76] + "\r\n" + file[76:]:      apiKeys,
		"content=" + url.QueryEscape(file):                                                apiKeys,
		"raw=" + base64.RawURLEncoding.EncodeToString([]byte("??? card "+visa)):           creditCards,
		"": "",
		`{"id":` + visa + `,"at":1798886400123456,"day":"2027-01-02","n":123456789,"p":"100%"}`: "",
	} {
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got, err := c.Leak(r); got != want || err != nil {
				t.Errorf("%.60q: got %q, %v; want %q", text, got, err, want)
			}
		}
	}
	if _, err := c.Leak(iotest.ErrReader(io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a failed read gave %v", err)
	}
}

func TestLeakPassesOrdinaryIDs(t *testing.T) {
	var body strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		n := random.Uint64()
		fmt.Fprintf(&body,
			`{"userId":%d,"at":%d,"snowflake":%d,"ratio":%v,"sha":"%016x","uuid":"%08d-%04d-4%03d-8%03d-%012d"}`+"\n",
			n%1e16, 17e14+n%1e14, n>>1|1<<60, random.Float64(), n>>8<<4|0xa, n%1e8, n%9973, n%997, n%991, n%1e12)
	}
	if got, err := NewCompiler(nil).Leak(strings.NewReader(body.String())); got != "" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
