package scan

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

// The names of the built-in patterns.
const (
	apiKeys           = "api_keys"
	creditCards       = "credit_cards"
	emails            = "emails"
	otpCodes          = "otp_codes"
	passport          = "passport"
	passwords         = "passwords"
	phones            = "phones"
	privateKeys       = "private_keys"
	ssn               = "ssn"
	verificationLinks = "verification_links"

	pii = "pii" // stands for the names of piiSet

	// These appear only in reports.
	brokerSecrets    = "broker_secrets"
	workspaceSecrets = "workspace_secrets"
)

func piiSet() []string { return []string{creditCards, emails, passport, phones, ssn} }

func builtinNames() []string {
	return append(piiSet(), apiKeys, otpCodes, passwords, privateKeys, verificationLinks, pii)
}

// builtins returns each built-in name's patterns, which are compiled on first use.
var builtins = sync.OnceValue(func() map[string]func() []*pattern {
	return map[string]func() []*pattern{
		apiKeys:          func() []*pattern { return slices.Concat(keys(), credentials()) },
		workspaceSecrets: lazily(shape{expr: standIn(workspaceSecrets)}),
		privateKeys: lazily(
			shape{expr: plainKey},
			shape{expr: decoratedKey},
			shape{expr: cutKey},
			shape{expr: standIn(privateKeys)}),
		passwords: lazily(append(commandPasswords(""),
			shape{expr: passwordLabel + assign + `\\"((?:[^"\\\s,:}\]]|` + twiceEscaped + `)` +
				`(?:[^"\\\r\n]|` + twiceEscaped + `){3,})`},
			shape{expr: passwordLabel + `": *(\d{4,})(?:[^\d.eE]|\z)`})...),
		otpCodes: lazily(
			shape{
				expr: `(?i:(?:pass)?code|otp|pin|one-time password)(?i: is| was)?` + filler + `(\d{4,8})` + endOfNumber,
				word: true,
			}),
		verificationLinks: lazily(
			shape{expr: `(?i:https?):(?://|\\/\\/)` + inURL +
				`*(?i:verif|confirm|reset|activat|unsubscribe|(?:[?&]|&amp;|\\u0026)\w*(?:token|code|key)=)` + inURL + `*`}),
		ssn: lazily(
			shape{
				expr: `(?i:ssn|social[ _]security|bsn|burgerservicenummer|sofinummer)` + numberLabel +
					`(\d{3}[ -]?\d\d[ -]?\d{4})` + endOfNumber,
				word: true,
			},
			shape{expr: `(\d{3}-\d\d-\d{4})(?:[^\w-]|\z)`, word: true, check: isSSN}),
		passport: lazily(
			shape{expr: `(?i:passport|paspoort)` + numberLabel + `([A-Za-z0-9]{6,9})\b`, check: hasDigit}),
		creditCards: lazily(
			shape{
				expr:  `(\d{4}(?:\d{11,12}|(?: \d{4}){3}|(?:-\d{4}){3}|[ -]\d{6}[ -]\d{5}))` + endOfNumber,
				word:  true,
				check: isCard,
			}),
		emails: lazily(
			shape{expr: `\w[\w.%+-]{0,63}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}\b`, word: true}),
		phones: lazily(
			shape{expr: `\+[1-9](?:[ .()-]{0,2}\d){8,14}\b`, word: true, check: isInternational},
			shape{expr: `((?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4})(?:[^\w.-]|\.\D|\.?\z)`, word: true}),
	}
})

// The two parts of api_keys. [Compiler.Leak] uses only the first, since signing in means sending the second.
var (
	keys = lazily(
		shape{expr: vendorToken, word: true},
		shape{expr: labelledKey, check: isToken},
		shape{expr: standIn(apiKeys)})
	credentials = lazily(
		shape{expr: labelledToken, check: isToken},
		shape{expr: labelledSecret, check: isToken},
		shape{expr: secretVariable, check: isCredential},
		shape{expr: yamlVariable, check: isYAMLCredential},
		shape{expr: urlPassword, check: isPassword})
)

// What [Compiler.Mask] uses in place of the patterns above. An approver must see every command
// of a line, so these stop at shell operators.
var (
	maskedKeys      = lazily(shape{expr: plainKey})
	maskedPasswords = lazily(append(commandPasswords(operators), commandShapes()...)...)
)

func lazily(shapes ...shape) func() []*pattern {
	return sync.OnceValue(func() (patterns []*pattern) {
		for _, s := range shapes {
			p, err := compilePattern(s)
			if err != nil {
				panic(err) // a mistake in this file
			}
			patterns = append(patterns, p)
		}
		return patterns
	})
}

const (
	vendorToken = `sk-(?:(?:proj|svcacct|admin|ant|or)-[\w-]{20}` + // OpenAI, Anthropic
		`|(?:[a-z0-9]{1,8}-){0,2}[A-Za-z0-9]{20})[\w-]*` +
		`|gh[pousr]_(?:\d+_[\w-]+\.[\w-]+\.[\w-]+|\w{30,})|github_pat_\w{40,}` +
		`|gl(?:pat|dt|rt|rtr|ptt|cbt|oas|ft|imt|agent|soat|ffct|wt)-[\w-]{20,}(?:\.\w+)*|GR1348941[\w-]{20,}` + // GitLab
		`|(?:xox[a-z]|xapp|xwfp)-[A-Za-z0-9-]{16,}` + // Slack
		`|A[KS]IA[A-Z0-9]{16}\b|(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{100,}=*` + // AWS
		`|AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{24,}|AQ\.[\w-]{40,}` + // Google
		`|[sr]k_(?:org_)?(?:live|test)_[A-Za-z0-9]{16,}|whsec_(?:[A-Za-z0-9+/]|\\/){24,}=*` + // Stripe, Svix
		`|SG\.[\w-]{22}\.[\w-]{43}` + // SendGrid
		`|hf_[A-Za-z0-9]{34,}` + // Hugging Face
		`|npm_[A-Za-z0-9]{36,}|pypi-AgE[\w-]{50,}` +
		`|do[opr]_v1_[0-9a-f]{64}` + // DigitalOcean
		`|shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}` + // Shopify
		`|cf(?:k|ut|at)_[A-Za-z0-9]{40,}` + // Cloudflare
		`|sntry[uai]_[0-9a-f]{64}|sntry[sm]_eyJ[\w+/=]{40,}` + // Sentry
		`|AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{58}`
	labelledKey = `(?i:bearer +|(?:api[_ -]?(?:key|token|secret)|secret[_ -]?(?:access[_ -]?)?key)` + assign +
		quote + `)([\w.~+/-]{20,}=*)` + endOfToken
	// labelledToken names the kinds of token that are credentials. Others, such as next_page_token, are not.
	labelledToken = `(?i:(?:access|refresh|id|auth|bot|session|private|bearer|security|admin)[_-]?token|"token\\?")` +
		assign + quote + `((?:[\w.~+/-]|\\/){16,}=*)` + endOfToken
	labelledSecret = `(?i:secret|passw(?:or)?d)` + nearAssign + quote + `((?:[\w.~+/-]|\\/){16,}=*)` + endOfToken
	variableLabel  = `(?:PASSWORD|PASSWD|PASSPHRASE|_PASS|SECRET|TOKEN|SECRET_KEY)`
	secretVariable = variableLabel + `=` + variableValue
	yamlVariable   = variableLabel + `: ` + variableValue // as in a Compose file or a CI workflow
	variableValue  = quote +
		`([^\s"'\\=` + operators + `][^\s"'\\` + operators + `]{7,})(?:[\s"'\\;|&<>)` + "`" + `]|\z)`
	urlPassword = `://[^\s"'\\/:@]{0,128}:([^\s"'\\/` + operators + `]{6,256})@[\w\[]`

	// endOfToken rejects a name that source code goes on with: a call, an index, or the :: of a path.
	endOfToken = `(?:[^\w.~+/=(\[:-]|:[^:]|:?\z)`
	quote      = `(?:\\?["'])?`
	// nearAssign is assign spelled so that the index looks for the label and the next bytes together.
	nearAssign    = `(?:[:=]|["'][ \t]*[:=]|\\"[:=]| [:=]|  +[:=])[=>]?[ \t]*`
	assign        = `(?:\\?["'])?[ \t]*(?::=|=>|[:=])[ \t]*`
	passwordLabel = `(?i:passw(?:or)?d|passphrase|pwd|secret)`
	filler        = `(?:[ \t:=#"'*.-]|\\"){0,6}`
	numberLabel   = `(?i:[ _]?(?:number|nummer|no|nr))?(?i: is)?` + filler
	endOfNumber   = `(?:[^\w.]|\.\D|\.?\z)`
	twiceEscaped  = `\\\\(?:[^"\\]|\\["\\])` // an escape in JSON within a JSON string
	inURL         = `(?:[^\s"'<>\\]|\\/|\\u0026)`

	keyBegin   = `-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----`
	keyEnd     = `-----END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----`
	base64Char = `(?:[A-Za-z0-9+/]|\\/|\\u002[Bb])`
	lineBreak  = `(?:(?:[\r\n]|\\{1,2}[rn])[ \t+-]*)+`

	// plainKey has nothing but line breaks and indentation between its lines. Its END may be missing.
	plainKey = `(` + keyBegin + `(?:` + lineBreak + `(?:Proc-Type|DEK-Info): [\w,-]+)*` +
		`(?:(?:` + lineBreak + base64Char + `+=*)+` + lineBreak + keyEnd +
		`|(?:` + lineBreak + base64Char + `{16,}=*)+(?:` + lineBreak + base64Char + `+(?:=+|\z))?))`
	// decoratedKey has anything short between its lines: line numbers, file names, quotes.
	decoratedKey = keyBegin + `(?:` + keyGap + `)?` + keyLine +
		`(?:` + keyGap + keyLine + `)*?(?:` + keyGap + `)?` + keyEnd
	// A gap starts and ends outside base64, so that a line is tried from its start alone.
	keyGap  = `[^A-Za-z0-9+/](?:(?s:.){0,200}?[^A-Za-z0-9+/])??`
	keyLine = base64Char + `{32,}`
	// cutKey is a decoratedKey without its END. It stops at a quote that may close a JSON string.
	cutKey = keyBegin + `(?:(?:[^A-Za-z0-9+/"-](?:(?:-?[^"-]){0,200}?[^A-Za-z0-9+/"])??|(?:\\n)?"[ +,]*\r?\n[ \t+]*")` +
		base64Char + `{40,}=*)+`
)

// commandPasswords returns the shapes of passwords in settings, flags and URLs. None contains a byte of stop.
func commandPasswords(stop string) []shape {
	bare := `[^\s"'\\` + stop + `]`
	return []shape{
		{expr: passwordLabel + assign + `"((?:[^"\\\s,:}\]` + stop + `]|\\[^\n` + stop + `])` +
			`(?:[^"\\\r\n` + stop + `]|\\[^\n` + stop + `]){3,})`},
		{expr: passwordLabel + assign + `'([^"'\\\r\n` + stop + `]{4,})`},
		{expr: `(?:` + passwordLabel + `(?:[ \t]*[:=][ \t]*| is:? )|--password +)([^\s"'\\=` + stop + `]` + bare + `{3,})`},
		{expr: `://[^\s"\\/:@]*:([^\s"'\\/@` + stop + `]+)@`},
	}
}

func hasDigit(_, found []byte) bool { return bytes.ContainsAny(found, "0123456789") }

// partOfID tells whether a number after this text continues a longer number or name, or is labelled as an id.
func partOfID(before []byte) bool {
	n := len(before)
	if strings.IndexByte(".-_", before[n-1]) >= 0 && isAlnum(before[n-2]) || before[n-1] == '-' && before[n-2] != '-' {
		return true
	}
	label := bytes.TrimRight(before, `"\:= [`)
	for _, id := range []string{"_id", "Id", "ID", `"id`, " id", "?id", "&id", "\nid"} {
		if bytes.HasSuffix(bytes.TrimSuffix(label, []byte("s")), []byte(id)) {
			return true
		}
	}
	return false
}

// isSSN rejects the numbers that are never issued.
func isSSN(before, found []byte) bool {
	area := string(found[:3])
	group := string(found[4:6])
	serial := string(found[7:])
	return area != "000" && area != "666" && area < "900" && group != "00" && serial != "0000" && !partOfID(before)
}

// isInternational rejects a signed decimal, and a date on a line that a diff adds.
func isInternational(_, found []byte) bool {
	isDate := found[5] == '-' && found[8] == '-'
	return bytes.Count(found, []byte(".")) != 1 && !isDate
}

// isCard checks the issuer's prefix and the Luhn digit.
func isCard(before, found []byte) bool {
	digits := make([]byte, 0, 16)
	for _, b := range found {
		if isDigit(b) {
			digits = append(digits, b)
		}
	}
	sum := 0
	for i, b := range digits {
		d := int(b - '0')
		if (len(digits)-i)%2 == 0 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0 && isIssued(string(digits[:4]), len(digits)) && !partOfID(before)
}

func isIssued(prefix string, length int) bool {
	within := func(lo, hi string) bool { return lo <= prefix && prefix <= hi }
	if length == 15 {
		return within("3400", "3499") || within("3700", "3799") // American Express
	}
	return within("4000", "4999") || // Visa
		within("5100", "5599") || within("2221", "2720") || // Mastercard
		prefix == "6011" || within("6440", "6599") // Discover
}
