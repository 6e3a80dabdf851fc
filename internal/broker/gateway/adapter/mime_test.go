package adapter

import (
	"encoding/base64"
	"strings"
	"testing"
)

const secret = "s3cret-value"

// hiding is a filter that knows one secret.
type hiding struct{}

func (hiding) Text(text string) string    { return strings.ReplaceAll(text, secret, "[hidden]") }
func (h hiding) Label(text string) string { return h.Text(text) }

func part(kind, encoding, content string) string {
	if encoding == "base64" {
		content = base64.StdEncoding.EncodeToString([]byte(content))
	}
	return "Content-Type: " + kind + "\r\nContent-Transfer-Encoding: " + encoding + "\r\n\r\n" + content
}

func parts(kind string, each ...string) string {
	return "Content-Type: multipart/" + kind + "; boundary=" + kind + "\r\n\r\n--" + kind + "\r\n" +
		strings.Join(each, "\r\n--"+kind+"\r\n") + "\r\n--" + kind + "--\r\n"
}

var plain = part("text/plain", "7bit", "Hello")

func TestCleanMessagesKeepTheirSource(t *testing.T) {
	page := part("text/html", "base64", `<style>p{}</style><p>A &amp; <a href="https://example.com/">b</a></p>c`)
	for source, want := range map[string]string{
		"Subject: none\r\n\r\nHello":                              "Hello",
		part("text/plain; charset=koi8-r", "base64", "\xc4\xc1"):  "да",
		part("text/plain; charset=unknown-8bit", "8bit", "Hello"): "Hello",
		page:                              "A & b (https://example.com/)\nc",
		parts("alternative", plain, page): "Hello",
		parts("mixed", plain, part("application/pdf", "base64", "%PDF-1")): "Hello",
	} {
		if text, body := filterMessage(source, hiding{}); text != want || body != source {
			t.Errorf("%q: got the text %q and the body %q", source, text, body)
		}
	}
}

func TestNoEncodingCarriesASecretPastTheFilter(t *testing.T) {
	word := base64.StdEncoding.EncodeToString([]byte(secret))
	for name, hidden := range map[string]string{
		"base64":            part("text/plain", "base64", secret),
		"quoted-printable":  part("text/plain", "quoted-printable", "s3cret=\r\n=2Dvalue"),
		"UTF-16":            part("text/plain; charset=utf-16le", "base64", strings.Join(strings.Split(secret, ""), "\x00")+"\x00"),
		"UTF-7":             part("text/plain; charset=utf-7", "7bit", "+AHM-3cret-value"),
		"uuencode":          part("text/plain", "x-uuencode", "begin 644 a\n,<S-C<F5T+79A;'5E\nend"),
		"broken base64":     part("text/plain", "BASE64", "!"+word),
		"entities":          part("text/html", "7bit", `<img alt="&#115;3cret-value">`),
		"tags":              part("text/html", "7bit", "s3<b>cret</b>-value"),
		"attachment":        part("application/json", "base64", secret),
		"file name":         "Content-Disposition: attachment; filename*=utf-8''%733cret-value\r\n\r\n",
		"header":            "X-Note: =?unknown?b?" + word + "?=\r\n\r\n",
		"forwarded message": part("message/rfc822", "7bit", part("text/plain", "base64", secret)),
		"too deep":          strings.Repeat(part("message/rfc822", "7bit", ""), MaxNesting+1) + part("text/plain", "base64", secret),
	} {
		for _, source := range []string{hidden, parts("mixed", parts("alternative", plain, hidden))} {
			text, body := filterMessage(source, hiding{})
			if strings.Contains(body, hidden) || strings.Contains(text+body, "3cret-value") || strings.Contains(text+body, word) {
				t.Errorf("%s: got the text %q and the body %q", name, text, body)
			}
		}
	}
}

func FuzzFilterMessage(f *testing.F) {
	f.Add(parts("mixed", plain, part("text/html", "base64", "<p>"+secret)))
	f.Fuzz(func(t *testing.T, source string) {
		if text, body := filterMessage(source, hiding{}); strings.Contains(text, secret) || strings.Contains(body, secret) {
			t.Errorf("got the text %q and the body %q", text, body)
		}
	})
}
