package secretfiles

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"wardgate/internal/scan"
)

const (
	doubleQuoted = `"((?:[^"\\]|\\.)*)"`
	singleQuoted = `'([^']*)'`
)

var (
	// assignment matches a name and its value, which may be in a comment. A value in quotes may span lines.
	assignment = lazily(`([\w.-]+)["']?[ \t]*(?:=|:[ \t]|":)[ \t]*` +
		`(?:` + doubleQuoted + `|` + singleQuoted + "|`([^`]*)`" + `|([^\s{\[][^\r\n]*))`)
	netrcPassword = lazily(`(?:^|\s)(?:password|passwd|account)\s+(?:` + doubleQuoted + `|(\S+))`)
	keyBlock      = lazily(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|\z)`)
	base64Line    = lazily(`^[A-Za-z0-9+/]+=*$`)
	address       = lazily(`[a-z]://(?:([^\s/:@]*)(?::(\S*))?@)?(\S*)`)
	nameWord      = lazily(`[A-Z]?[a-z0-9]+|[A-Z0-9]+`)
	comment       = lazily(`[ \t]+[#;].*`)
)

// lazily compiles expr on first use, since every sandbox worker links this package.
func lazily(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// content is what one file holds.
type content struct {
	values []string
	keys   [][]string // the lines of base64 of each private key
}

// parse finds the secrets in a file's text. It is not a parser of any one format, since what has to be
// masked is a value as it stands in the file, in a comment or a broken line too.
func parse(k kind, text string) content {
	var c content
	text = strings.TrimPrefix(text, "\ufeff")
	for _, block := range keyBlock().FindAllStringSubmatch(text, -1) {
		c.addKey(block[1])
	}
	text = keyBlock().ReplaceAllString(text, "")
	switch k {
	case settings, template:
		for _, match := range assignment().FindAllStringSubmatch(text, -1) {
			c.addAssignment(match, k)
		}
	case netrc:
		for _, match := range netrcPassword().FindAllStringSubmatch(text, -1) {
			c.addIf(scan.IsSecret, match[1], unescape(match[1]), match[2])
		}
	case passwordList:
		for line := range strings.Lines(text) {
			if fields := strings.SplitN(strings.TrimSpace(line), ":", 5); len(fields) == 5 {
				c.addIf(scan.IsSecret, fields[4], strings.NewReplacer(`\:`, ":", `\\`, `\`).Replace(fields[4]))
			}
		}
	case bareValues:
		c.addBare(text)
	}
	return c
}

func (c *content) addKey(body string) {
	body = strings.NewReplacer(`\n`, "\n", `\r`, "", `\/`, "/").Replace(body)
	lines := slices.DeleteFunc(strings.Fields(body), func(line string) bool { return !base64Line().MatchString(line) })
	// Prose that names the BEGIN line has only short words after it.
	if slices.ContainsFunc(lines, func(line string) bool { return len(line) >= 40 }) {
		c.keys = append(c.keys, lines)
	}
}

func (c *content) addBare(text string) {
	if strings.Contains(text, "-----BEGIN") {
		return // a public key or a certificate
	}
	words := strings.Fields(text)
	for _, word := range words {
		switch {
		case address().MatchString(word):
			c.addURL(word, true)
		case len(words) == 1:
			c.addIf(scan.IsSecret, word)
		default:
			c.addIf(scan.IsGenerated, word)
		}
	}
}

// addAssignment takes a match of assignment.
func (c *content) addAssignment(match []string, k kind) {
	label := labelOf(match[1])
	unquoted := strings.TrimSpace(comment().ReplaceAllString(match[5], ""))
	text := strings.Join([]string{match[2], unescape(match[2]), match[3], match[4], unquoted}, "\n")
	for value := range strings.Lines(text) {
		value = strings.TrimSpace(value)
		switch {
		case address().MatchString(value):
			c.addURL(value, label == secretLabel || containsAny(strings.ToLower(match[1]), "hook", "dsn"))
		case label == publicLabel:
		case label == secretLabel && k != template && !isPath(value):
			c.addIf(scan.IsSecret, value)
		case label == keyLabel && k != template && !isPath(value) && strings.ContainsAny(value, "0123456789"):
			c.addIf(scan.IsSecret, value)
		default:
			c.addIf(scan.IsGenerated, value)
		}
		// A connection string, or the rest of a line of JSON, has assignments of its own.
		for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(";&?, ", r) }) {
			if name, inner, ok := strings.Cut(part, "="); ok && labelOf(name) >= keyLabel && k != template {
				c.addIf(scan.IsSecret, inner)
			}
		}
	}
}

// addURL adds a URL's password, and a token in place of its user. If the URL is itself a secret,
// as a webhook's is, it adds the random parts of its path.
func (c *content) addURL(text string, secret bool) {
	match := address().FindStringSubmatch(text)
	user, password := match[1], match[2]
	decoded, _ := url.PathUnescape(password) // empty if it is not escaped text
	c.addIf(scan.IsSecret, password, decoded)
	c.addIf(scan.IsGenerated, user)
	if secret {
		_, path, _ := strings.Cut(match[3], "/")
		c.addIf(scan.IsGenerated, strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune("/?&=", r) })...)
	}
}

// addIf adds the values that pass the test. `cut -d= -f2` prints a value up to its first =, so that part is added too.
func (c *content) addIf(test func(string) bool, values ...string) {
	for _, value := range values {
		if !test(value) {
			continue
		}
		c.values = append(c.values, value)
		if head, _, cut := strings.Cut(value, "="); cut && scan.IsSecret(head) {
			c.values = append(c.values, head)
		}
	}
}

// unescape returns the text that stood between double quotes as a program reads it, or "".
func unescape(text string) string {
	plain, _ := strconv.Unquote(`"` + text + `"`) // the text as it stands is masked in any case
	return plain
}

func isPath(value string) bool {
	top, _, hasSlash := strings.Cut(value, "/")
	return hasSlash && slices.Contains([]string{"", ".", "..", "~"}, top) && !scan.IsGenerated(value)
}

// label is what a setting's name says of its value.
type label int

const (
	publicLabel label = iota // TOKEN_URL, CLIENT_ID: no secret
	noLabel                  // a secret if it looks generated
	keyLabel                 // SORT_KEY, API_KEY: a secret unless it is only words
	secretLabel              // DB_PASSWORD: a secret unless it is one word or a placeholder
)

var (
	publicEndings = strings.Fields(`id ids url uri host hostname domain port path file dir name user username email
		region bucket version sha commit digest tag image model type method provider algorithm alg issuer audience
		header prefix scope scopes mode ttl timeout expiry expires expiration lifetime in length enabled endpoint
		arn address project env backend store storage driver hasher strategy policy limit max min ms seconds`)
	secretWords = strings.Fields(`pass pw pwd cred creds credential credentials salt pepper pat pin`)
	keyWords    = strings.Fields(`key keys auth private sig signature cookie license`)
)

func labelOf(name string) label {
	words := nameWord().FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	has := func(some ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(some, word) })
	}
	joined := strings.Join(words, "")
	switch {
	case len(words) == 0:
		return noLabel
	case slices.Contains(publicEndings, words[len(words)-1]) && !strings.HasSuffix(joined, "secretid"):
		return publicLabel
	case has(secretWords...) || containsAny(joined, "password", "passwd", "passphrase", "secret", "apikey"):
		return secretLabel
	case has("public", "publishable", "certificate", "commit", "build"):
		return publicLabel
	case has("token") || strings.HasSuffix(joined, "token"):
		return secretLabel
	case has(keyWords...):
		return keyLabel
	}
	return noLabel
}
