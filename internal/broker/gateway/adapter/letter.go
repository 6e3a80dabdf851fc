package adapter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/emersion/go-message/mail"

	"wardgate/internal/api"
)

const (
	// MaxRecipients is the most addresses in one message's to, cc and bcc together.
	MaxRecipients = 100
	// MaxHeaderText is the longest subject, or address with its name, in bytes.
	MaxHeaderText = 900
)

// letter is a message that an agent wants to send.
type letter struct {
	To       []string `json:"to"`
	Cc       []string `json:"cc,omitempty"`
	Bcc      []string `json:"bcc,omitempty"`
	ReplyTo  string   `json:"reply_to,omitempty"`
	Subject  string   `json:"subject"`
	Body     string   `json:"body"`
	HTMLBody string   `json:"html_body,omitempty"`

	header     mail.Header // To, Cc and Reply-To
	names      []string    // those that came with the addresses
	recipients []string    // bare addresses, each once
}

func parseLetter(body []byte) (*letter, error) {
	l := new(letter)
	if err := readJSON(body, l); err != nil {
		return nil, err
	}
	if len(l.To) == 0 {
		return nil, api.Usage.Errorf(`to is required, as in {"to": ["sam@example.com"], "subject": "Hi", "body": "..."}`)
	}
	if len(l.To)+len(l.Cc)+len(l.Bcc) > MaxRecipients {
		return nil, api.Usage.Errorf("a mail has at most %d recipients", MaxRecipients)
	}
	var err error
	if l.Subject, err = headerText(l.Subject); err != nil {
		return nil, api.Usage.Errorf("subject %v", err)
	}
	replyTo := slices.DeleteFunc([]string{l.ReplyTo}, func(text string) bool { return text == "" })
	return l, cmp.Or(l.address("To", l.To), l.address("Cc", l.Cc), l.address("Bcc", l.Bcc), l.address("Reply-To", replyTo))
}

// headerText returns text as a mail program will show it. Checks and approvers must see that, and no encoded words.
func headerText(text string) (string, error) {
	decoded, _ := wordDecoder.DecodeHeader(text) // it fails only for a charset, and ours takes any
	again, _ := wordDecoder.DecodeHeader(decoded)
	switch {
	case len(text) > MaxHeaderText:
		return "", fmt.Errorf("is longer than %d bytes", MaxHeaderText)
	case strings.ContainsFunc(decoded, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }):
		return "", errors.New("holds a line break or another control character")
	case again != decoded:
		return "", errors.New("is encoded twice; send plain text")
	}
	return decoded, nil
}

// parseAddress takes one address, with or without a name. It refuses those that a server could route to another domain.
func parseAddress(text string) (*mail.Address, error) {
	if _, err := headerText(text); err != nil {
		return nil, fmt.Errorf("%.80q %w", text, err)
	}
	address, err := mail.ParseAddress(text)
	const special = "%!\"(),:;<>[\\] \t"
	if err != nil || strings.Count(address.Address, "@") != 1 || strings.ContainsAny(address.Address, special) {
		return nil, fmt.Errorf("%.80q is not one address such as sam@example.com or Sam <sam@example.com>", text)
	}
	address.Name, err = headerText(address.Name)
	if err != nil {
		return nil, fmt.Errorf("the name in %.80q %w", text, err)
	}
	return address, nil
}

// address adds the addresses of one field to the header and to the recipients, as far as they belong there.
func (l *letter) address(field string, texts []string) error {
	var addresses []*mail.Address
	for _, text := range texts {
		address, err := parseAddress(text)
		if err != nil {
			return api.Usage.Errorf("%s: %v", field, err)
		}
		addresses = append(addresses, address)
		l.names = append(l.names, address.Name)
		if field != "Reply-To" && !slices.Contains(l.recipients, address.Address) {
			l.recipients = append(l.recipients, address.Address)
		}
	}
	if field != "Bcc" {
		l.header.SetAddressList(field, addresses)
	}
	return nil
}

// String gives the letter as JSON with no needless escapes, and with only the members that are sent.
func (l *letter) String() string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(l) // plain data
	return text.String()
}

// text is all that the recipients can read, apart from the addresses.
func (l *letter) text() string {
	texts := []string{l.Subject, l.Body, html.UnescapeString(l.HTMLBody), htmlText(l.HTMLBody)}
	return strings.Join(append(texts, l.names...), "\n")
}

// write writes the message's source.
func (l *letter) write(w io.Writer, from *mail.Address) error {
	header := l.header.Copy()
	header.SetAddressList("From", []*mail.Address{from})
	header.SetSubject(l.Subject)
	header.SetDate(time.Now())
	_, domain, _ := strings.Cut(from.Address, "@")
	if err := header.GenerateMessageIDWithHostname(domain); err != nil {
		return err
	}
	utf8 := map[string]string{"charset": "utf-8"}
	if l.HTMLBody == "" {
		header.SetContentType("text/plain", utf8)
		part, err := mail.CreateSingleInlineWriter(w, header)
		if err != nil {
			return err
		}
		return fill(part, l.Body)
	}
	parts, err := mail.CreateInlineWriter(w, header)
	if err != nil {
		return err
	}
	for _, alternative := range []struct{ kind, text string }{{"text/plain", l.Body}, {"text/html", l.HTMLBody}} {
		var header mail.InlineHeader
		header.SetContentType(alternative.kind, utf8)
		part, err := parts.CreatePart(header)
		if err != nil {
			return err
		}
		if err := fill(part, alternative.text); err != nil {
			return err
		}
	}
	return parts.Close()
}

func fill(part io.WriteCloser, text string) error {
	_, err := io.WriteString(part, text)
	return cmp.Or(err, part.Close())
}
