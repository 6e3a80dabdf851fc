package scan

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"html"
	"math/bits"
	"net/url"
	"slices"
	"sort"
	"strings"

	"wardgate/internal/api"
)

// MinSecret is the length below which a secret is not masked: it would be in most output by chance.
const MinSecret = 4

// secrets finds known values: the broker's own secrets, or a workspace's. Of every stride positions
// it tests one against a Bloom filter, which holds the grams at the first stride offsets of each form.
type secrets struct {
	forms    []string // sorted
	longest  int      // rounded up
	stride   int
	gramMask uint64
	bloom    []uint64
	keyLines map[string]bool // the forms that are lines of a private key
	keyParts []string        // the forms that are the start or the end of such a line, sorted
	numbers  bool            // a value is all digits

	// These tell whether the end of a write may be the beginning of a secret. They know only how
	// the forms start and their alphabets: if exactly the prefixes of a secret were held back,
	// an agent could print guesses and learn it byte by byte from the delay.
	firstByte byteSet
	firstPair [1 << 16]alphabet // the widest among the forms that start so
}

// alphabet is a fixed set of bytes. Each includes those before it.
type alphabet uint8

const (
	tokenBytes alphabet = iota + 1
	visibleBytes
	lineBytes
	allBytes
)

func alphabetOf(b byte) alphabet {
	switch {
	case isAlnum(b), b == '-', b == '_', b == '+', b == '/':
		return tokenBytes
	case b > ' ':
		return visibleBytes
	case b != '\n' && b != '\r':
		return lineBytes
	}
	return allBytes
}

// newSecrets returns nil if there is nothing to find.
func newSecrets(values []string, keyParts ...string) *secrets {
	slices.Sort(keyParts)
	all := slices.Clone(keyParts)
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= MinSecret {
			all = append(all, forms(value)...)
		}
	}
	if len(all) == 0 {
		return nil
	}
	slices.Sort(all)
	s := &secrets{forms: slices.Compact(all), keyParts: keyParts}
	shortest := unbounded
	for _, form := range s.forms {
		shortest, s.longest = min(shortest, len(form)), max(s.longest, len(form))
	}
	gram := min(max(shortest/2, MinSecret), 8)
	s.stride, s.gramMask = min(shortest-gram+1, 16), ^uint64(0)>>(64-8*gram)
	s.bloom = make([]uint64, 1<<bits.Len(uint(len(s.forms)*s.stride/4+512)))
	s.longest = 1 << bits.Len(uint(s.longest-1))
	for _, form := range s.forms {
		s.add(form)
	}
	return s
}

func (s *secrets) add(form string) {
	padded := append([]byte(form), make([]byte, 8)...)
	for offset := range s.stride {
		word, mask := s.probe(padded[offset:])
		*word |= mask
	}
	s.firstByte[form[0]] = true
	widest := &s.firstPair[binary.LittleEndian.Uint16(padded)]
	for _, b := range []byte(form) {
		*widest = max(*widest, alphabetOf(b))
	}
}

// forms returns the spellings in which a server or a program may echo secret.
func forms(secret string) []string {
	query := url.QueryEscape(secret)
	strict := strings.ReplaceAll(query, "+", "%20")
	all := []string{secret, query, strict, strings.ReplaceAll(strict, "%2F", "/"), url.PathEscape(secret),
		url.QueryEscape(query), api.LowerEscapes(query), html.EscapeString(secret),
		strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#x27;").Replace(secret)}
	for _, escapeHTML := range []bool{true, false} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapeHTML)
		_ = encoder.Encode(secret) // a string always encodes
		text := quoted.String()[1 : quoted.Len()-len("\"\n")]
		all = append(all, text, strings.ReplaceAll(text, "/", `\/`))
	}
	all = append(all, base64Forms(secret)...)
	slices.Sort(all)
	return slices.Compact(all)
}

// base64Forms covers the three offsets at which secret may start within longer data, leaving out
// characters that share bits with its neighbours, and the lines into which base64(1) wraps it.
func base64Forms(secret string) (all []string) {
	const shortest, lineLength = 8, 76
	for offset := range 3 {
		data := append(make([]byte, offset), secret...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			all = append(all, encoding.EncodeToString(data)[(offset*8+5)/6:len(data)*8/6])
		}
	}
	for line := range slices.Chunk([]byte(all[0]), lineLength) {
		all = append(all, string(line))
	}
	return slices.DeleteFunc(all, func(text string) bool { return len(text) < shortest })
}

// probe returns the Bloom filter's bits for the gram that begins text.
func (s *secrets) probe(text []byte) (word *uint64, mask uint64) {
	h := (binary.LittleEndian.Uint64(text) & s.gramMask) * 0x9e3779b97f4a7c15
	h ^= h >> 32
	return &s.bloom[h>>12&uint64(len(s.bloom)-1)], 1<<(h&63) | 1<<(h>>6&63)
}

func (s *secrets) listed(text []byte) bool {
	word, mask := s.probe(text)
	return *word&mask == mask
}

// find appends the secrets that start at from or later.
func (s *secrets) find(found []span, w *window, from int, as *rule) []span {
	text := w.padded()[from-w.base:]
	size := w.end() - from
	for i := s.stride - 1; i < size; i += s.stride {
		if !s.listed(text[i:]) {
			continue
		}
		for start := i - s.stride + 1; start <= i; start++ {
			if !s.listed(text[start:]) || !s.listed(text[start+s.stride-1:]) {
				continue
			}
			n := s.longestAt(text[start:size])
			if n > 0 && !s.inPublicKey(w, from+start, from+start+n) {
				found = append(found, span{from + start, from + start + n, as})
			}
		}
	}
	return found
}

// inPublicKey tells whether the form from start to end is text of a private key within other base64. A private key
// holds its public key, so a certificate has some of the same text, wrapped at other places.
func (s *secrets) inPublicKey(w *window, start, end int) bool {
	form := string(w.slice(start, end))
	if s.keyLines[form] {
		return endsInBase64(w.before(start))
	}
	if _, isPart := slices.BinarySearch(s.keyParts, form); !isPart {
		return false
	}
	return endsInBase64(w.slice(start-1, start)) || end < w.end() && endsInBase64(w.slice(end, end+1))
}

func endsInBase64(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return !isAlnum(b) && b != '+' && b != '/' })
}

// longestAt returns the length of the longest form that begins text, or 0.
func (s *secrets) longestAt(text []byte) int {
	for {
		after := sort.Search(len(s.forms), func(i int) bool { return s.forms[i] > string(text) })
		if after == 0 {
			return 0
		}
		form, common := s.forms[after-1], 0
		for common < len(form) && form[common] == text[common] {
			common++
		}
		if common == len(form) {
			return common
		}
		text = text[:common]
	}
}

// undecided returns the first position, from the given one on, where an unfinished secret may start.
func (s *secrets) undecided(w *window, from int) int {
	from = max(from, w.end()-s.longest+1)
	tail := w.slice(from, w.end())
	open, needed := len(tail), tokenBytes
	for i := len(tail) - 1; i >= 0; i-- {
		needed = max(needed, alphabetOf(tail[i]))
		if s.firstByte[tail[i]] && (i == len(tail)-1 || s.firstPair[binary.LittleEndian.Uint16(tail[i:])] >= needed) {
			open = i
		}
	}
	return from + open
}
