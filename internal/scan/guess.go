package scan

import (
	"bytes"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

const (
	minValue     = 6  // a shorter value would be in ordinary output by chance
	minGenerated = 16 // a shorter one cannot be told from a name
	longestWord  = 11 // more letters than this are taken for several words, and so for a password
)

// placeholder matches what people write where a secret is to go, and references to one that is kept elsewhere.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:<.*>|\[.*\]|\{.*\}|%.*%|%\(\w+\)s` +
		`|\$\{.*\}|\$\(.*\)|\$[A-Z_][A-Z_0-9]*|\$[a-z_]+|__\w+__)$` +
		`|(?i:xxxxx|\*\*\*|\.\.\.|00000000|change[_ -]?(?:me|this|it)|replace[_ -]?(?:me|this|with)|placeholder|redacted` +
		`|(?:^|[_ -])(?:your|insert|enter|todo|dummy|example|sample)[_ -]|^your[a-z]+$|[_ -]here$|^administrator$)`)
})

// isPlaceholder lets a value that is random in part count as a secret, whatever words it has.
func isPlaceholder(value []byte) bool { return switches(value) < 6 && placeholder().Match(value) }

// switches counts the places where a letter and a digit meet.
func switches(value []byte) (n int) {
	for i := 1; i < len(value); i++ {
		if isAlnum(value[i]) && isAlnum(value[i-1]) && isDigit(value[i]) != isDigit(value[i-1]) {
			n++
		}
	}
	return n
}

// IsSecret tells whether a value that is labelled as a secret is one: not an ordinary word, a small
// number or a placeholder.
func IsSecret(value string) bool {
	if isNumber([]byte(value)) {
		return len(value) >= 8 && !isPlaceholder([]byte(value))
	}
	return len(value) >= minValue && !isWord(value) && !isPlaceholder([]byte(value))
}

// IsGenerated tells whether a value looks random enough to be a secret without a label.
func IsGenerated(value string) bool {
	foreign := func(r rune) bool { return r > 'z' || !isAlnum(byte(r)) && !strings.ContainsRune("+/=_.~-", r) }
	return len(value) >= minGenerated && !strings.ContainsFunc(value, foreign) && looksGenerated([]byte(value)) &&
		!isName([]byte(value)) && !isNumber([]byte(value)) && !isPlaceholder([]byte(value))
}

// isWord tells whether text could be one word of a language, in capitals, in lower case or capitalised.
func isWord(text string) bool {
	oneCase := text[1:] == strings.ToLower(text[1:]) || text == strings.ToUpper(text)
	notLetter := func(r rune) bool { return r > 'z' || !isLetter(byte(r)) }
	return len(text) <= longestWord && oneCase && !strings.ContainsFunc(text, notLetter) && pronounceable([]byte(text))
}

// pronounceable tells whether letters have a vowel, and never five consonants in a row.
func pronounceable(letters []byte) bool {
	consonants := 0
	for _, b := range letters {
		consonants++
		if strings.IndexByte("aeiouy", b|foldBit) >= 0 {
			consonants = 0
		}
		if consonants == 5 {
			return false
		}
	}
	return consonants < len(letters)
}

// isName tells whether value is made of words, as Secp256k1SecretKeyWrapper and DEFAULT_AES256_KEY_V2 are.
// Words in camel case must make up two thirds of it, and three in ten of their letters must be vowels.
func isName(value []byte) bool {
	inWord := isLower
	if bytes.ContainsRune(value, '_') && bytes.Equal(value, bytes.ToUpper(value)) {
		inWord = isUpper
	}
	var words, letters, vowels, others int
	for i := 0; i < len(value); {
		end := i + 1
		for isLetter(value[i]) && end < len(value) && inWord(value[end]) {
			end++
		}
		if word := value[i:end]; len(word) >= 3 && pronounceable(word) {
			words++
			letters += len(word)
			for _, b := range word {
				vowels += strings.Count("aeiouy", string(b|foldBit))
			}
		} else if isAlnum(value[i]) {
			others += len(word)
		}
		i = end
	}
	// Without capitals or separators, words cannot be told from a token in base 36.
	divided := bytes.ContainsFunc(value, func(r rune) bool { return !isLower(byte(r)) && !isDigit(byte(r)) })
	return divided && words >= 2 && letters >= 2*others && 10*vowels >= 3*letters
}

// looksGenerated tells a token from most names of variables and placeholders.
func looksGenerated(value []byte) bool {
	var digits, upper, lower, run, longestRun int
	for i, b := range value {
		switch {
		case isDigit(b):
			digits++
		case isUpper(b):
			upper++
		case isLower(b):
			lower++
		}
		run++
		if !isAlnum(b) || i > 0 && isUpper(b) != isUpper(value[i-1]) {
			run = 1
		}
		longestRun = max(longestRun, run)
	}
	if bytes.ContainsRune(value, '.') {
		return switches(value) >= 6 || bytes.HasPrefix(value, []byte("eyJ")) // a JWT
	}
	mixedCase := upper >= len(value)/4 && lower >= len(value)/5
	return switches(value) >= 4 || digits >= 6 || longestRun >= 20 || mixedCase
}

// isToken checks what follows a label such as api_key. It may be a name in source code, unless it
// stands in quotes, in a header or in an environment variable.
func isToken(before, found []byte) bool {
	last := before[len(before)-1]
	isData := last == '"' || last == '\'' || last == '=' && isUpper(before[len(before)-2]) ||
		bytes.HasSuffix(before, []byte(": Bearer "))
	return looksGenerated(found) && (isData || !isName(found)) && !isPlaceholder(found)
}

// isPassword checks a password in a URL or an environment variable. Examples and code have words there.
func isPassword(_, found []byte) bool {
	if bytes.ContainsAny(found[:1], "$%{[") || !IsSecret(string(found)) {
		return false
	}
	text := strings.ToLower(string(found))
	if decoded, err := url.PathUnescape(text); err == nil {
		text = decoded
	}
	if _, err := strconv.ParseUint(strings.TrimRight(text, ",ul"), 0, 32); err == nil && strings.HasPrefix(text, "0x") {
		return false // a constant in source code
	}
	if strings.ContainsAny(text, "0123456789!#*") || IsGenerated(string(found)) {
		return true
	}
	words := strings.NewReplacer("@", "a", ":", "").Replace(text)
	isExample := strings.Contains(words, "pass") || strings.Contains(words, "secret") || strings.Contains(words, "token")
	return !isExample && !strings.ContainsAny(text, "._$")
}

// isCredential checks the value of an environment variable such as BOT_TOKEN.
func isCredential(before, found []byte) bool {
	label := bytes.TrimRight(before, `=: "'\`)
	for _, position := range []string{"PAGE_TOKEN", "NEXT_TOKEN", "CONTINUATION_TOKEN", "SYNC_TOKEN"} {
		if bytes.HasSuffix(label, []byte(position)) {
			return false
		}
	}
	isPath := bytes.ContainsAny(found[:1], "/.~") && !IsGenerated(string(found))
	return !isPath && isPassword(before, found)
}

// isYAMLCredential is stricter than [isCredential], since source code has a type or an expression after a colon.
func isYAMLCredential(before, found []byte) bool {
	isCode := isName(found) || bytes.ContainsAny(found, ".,[")
	return hasDigit(before, found) && !isCode && isCredential(before, found)
}
