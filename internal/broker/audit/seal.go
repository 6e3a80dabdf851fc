package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"wardgate/internal/api"
	"wardgate/internal/term"
)

// MaxRecord is the size of the largest record: room for the longest line with every byte escaped.
const MaxRecord = 32 << 20

// A line is a JSON object, its body, with two members added at the end: the body's hash and a signature.
const (
	hashOpens  = `,"hash":"`
	sigOpens   = `","sig":"`
	sealCloses = `"}`
	hashLen    = 2 * sha256.Size
	sigLen     = (ed25519.SignatureSize + 2) / 3 * 4
	sealLen    = len(hashOpens) + hashLen + len(sigOpens) + sigLen + len(sealCloses)
)

// JSON returns the record on one line that is safe to print, without its hash and signature.
func (r *Record) JSON() ([]byte, error) { return encode(r) }

func encode(body any) ([]byte, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false) // so that grep finds && and >
	if err := encoder.Encode(body); err != nil {
		return nil, fmt.Errorf("cannot encode the audit record: %w", err)
	}
	return escapeHidden(bytes.TrimSpace(buf.Bytes())), nil
}

// seal writes body as a signed line.
func (k *Signer) seal(seq int64, body any) (line string, receipt api.Receipt, err error) {
	text, err := encode(body)
	if err != nil {
		return "", receipt, err
	}
	receipt = api.Receipt{Seq: seq, Chain: k.chain, Hash: digest(text)}
	line, receipt.Sig = k.sign(text, receipt)
	return line, receipt, nil
}

// sign returns the line of a body, and the signature for its receipt.
func (k *Signer) sign(body []byte, receipt api.Receipt) (line, sig string) {
	sig = base64.StdEncoding.EncodeToString(ed25519.Sign(k.private, signed(receipt)))
	return string(body[:len(body)-1]) + hashOpens + receipt.Hash + sigOpens + sig + sealCloses, sig
}

// signed is the message that a signature is of. A receipt holds all of it.
func signed(r api.Receipt) []byte {
	return []byte("wardgate-audit-1 " + strconv.FormatInt(r.Seq, 10) + " " + r.Hash)
}

func digest(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// escapeHidden writes the characters that would not show, and that JSON leaves alone, as \u escapes.
// The value is the same, and the line is safe to print.
func escapeHidden(text []byte) []byte {
	if !slices.ContainsFunc(text, func(b byte) bool { return b > '~' }) {
		return text
	}
	out := make([]byte, 0, len(text))
	for _, r := range string(text) {
		char := string(r)
		if r <= '~' || term.Line(char) == char {
			out = append(out, char...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// split takes a line apart. The parts are empty if it does not end in a seal.
func split(line string) (body, hash, sig string) {
	if len(line) <= sealLen {
		return "", "", ""
	}
	body, seal := line[:len(line)-sealLen], line[len(line)-sealLen:]
	hash = seal[len(hashOpens):][:hashLen]
	sig = seal[len(hashOpens)+hashLen+len(sigOpens):][:sigLen]
	if seal != hashOpens+hash+sigOpens+sig+sealCloses {
		return "", "", ""
	}
	return body + "}", hash, sig
}

// unseal checks that a line is what a trusted key signed as number seq, and returns its receipt.
func (keys Keys) unseal(line string, seq int64, chain string) (api.Receipt, error) {
	body, hash, sig := split(line)
	receipt := api.Receipt{Seq: seq, Chain: chain, Hash: hash, Sig: sig}
	if body == "" {
		return receipt, errors.New("it does not end in a hash and a signature: it was changed or reformatted")
	}
	if digest([]byte(body)) != hash {
		return receipt, errors.New("it does not match its hash: it was changed")
	}
	return receipt, keys.check(receipt)
}

// check verifies the signature in a receipt.
func (keys Keys) check(r api.Receipt) error {
	key, ok := keys[r.Chain]
	if !ok {
		return fmt.Errorf("%w (id %.32q)", ErrUntrusted, r.Chain)
	}
	sig, err := base64.StdEncoding.Strict().DecodeString(r.Sig)
	if err != nil || !ed25519.Verify(key, signed(r), sig) {
		return errors.New("its signature is wrong")
	}
	return nil
}

// decode reads a line without verifying it.
func decode(line string) (*Record, error) {
	r := &Record{}
	if !strings.HasPrefix(line, "{") {
		return nil, errors.New("it is not a JSON object in UTF-8")
	}
	if err := json.Unmarshal([]byte(line), r); err != nil {
		return nil, fmt.Errorf("it is not a record: %w", err)
	}
	if r.Version != Version {
		return nil, fmt.Errorf("it has format version %d, and this program reads version %d", r.Version, Version)
	}
	return r, nil
}
