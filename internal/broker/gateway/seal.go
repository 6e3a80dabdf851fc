package gateway

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"wardgate/internal/conffile"
)

const (
	// sealedPrefix begins the name of a header that carries another header's value, sealed.
	sealedPrefix = "X-Wardgate-Sealed-"
	// MaxSealed is the most sealed values in one request.
	MaxSealed = 16
	// MaxSealedValue is the longest value that can be sealed, in bytes.
	MaxSealedValue = 16 << 10
)

// SealSpec is the `server.seal` block.
type SealSpec struct {
	KeyEnv         string   `yaml:"key_env" doc:"Variable that holds the key, as 64 hex digits."`
	AllowedHeaders []string `yaml:"allowed_headers" doc:"The headers that agents may send sealed. Default: Authorization, X-Api-Key, X-Auth-Token and Proxy-Authorization."`
	CacheSize      int      `yaml:"cache_size" doc:"No effect: opened values are not kept."`
}

// Seal makes and opens sealed values: base64 of a nonce, the AES-256-GCM ciphertext and its tag.
type Seal struct {
	aead    cipher.AEAD
	allowed []string // canonical header names
}

// NewSeal takes the key as hex digits. Its errors lie under the keys of spec.
func NewSeal(spec SealSpec, hexKey string) (*Seal, error) {
	key, err := hex.DecodeString(strings.TrimSpace(hexKey))
	if err != nil || len(key) != 32 {
		return nil, conffile.At(fmt.Errorf("%s must hold 64 hex digits; make them with: openssl rand -hex 32",
			spec.KeyEnv), "key_env")
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	s := &Seal{}
	for i, name := range spec.AllowedHeaders {
		if overrides(name) || withheldFromUpstream(fold(name)) && !isKeyHeader(fold(name)) {
			return nil, conffile.At(fmt.Errorf("%s cannot carry a credential", name), "allowed_headers", i)
		}
		s.allowed = append(s.allowed, http.CanonicalHeaderKey(name))
	}
	if s.allowed == nil {
		s.allowed = []string{"Authorization", "X-Api-Key", "X-Auth-Token", "Proxy-Authorization"}
	}
	s.aead, err = cipher.NewGCMWithRandomNonce(block)
	return s, err
}

func isKeyHeader(folded string) bool { return folded == "authorization" || folded == "x-api-key" }

// Close seals a header's value. With an endpoint's name, the value opens at that endpoint alone.
func (s *Seal) Close(value, endpoint string) (string, error) {
	switch {
	case strings.TrimSpace(value) == "":
		return "", errors.New("the value is empty")
	case len(value) > MaxSealedValue:
		return "", fmt.Errorf("the value is longer than %d KiB", MaxSealedValue>>10)
	case invalidValue(value):
		return "", errors.New("the value holds a line break or another control character, which a header cannot")
	}
	return base64.StdEncoding.EncodeToString(s.aead.Seal(nil, nil, []byte(value), []byte(endpoint))), nil
}

// open opens a value that was sealed for this endpoint, or for any.
func (s *Seal) open(sealed, endpoint string) (string, bool) {
	box, err := base64.StdEncoding.DecodeString(sealed)
	if err != nil {
		return "", false
	}
	value, err := s.aead.Open(nil, nil, box, nil)
	if err != nil {
		value, err = s.aead.Open(nil, nil, box, []byte(endpoint))
	}
	text := strings.TrimSpace(string(value))
	return text, err == nil && len(text) <= MaxSealedValue && !invalidValue(text)
}

// UseSeal gives an endpoint with auth.sealed its key. Call it before the endpoint serves.
func (e *Endpoint) UseSeal(seal *Seal) { e.seal = seal }

// sealedHeaders returns those of the agent's headers that carry sealed values.
func (e *Endpoint) sealedHeaders(header http.Header) (sealed http.Header, _ error) {
	for name, values := range header {
		if !strings.HasPrefix(fold(name), fold(sealedPrefix)) {
			continue
		}
		if !e.credential.sealed {
			return nil, badRequest("this endpoint takes no sealed credentials; leave out %.80s", name)
		}
		if sealed == nil {
			sealed = http.Header{}
		}
		sealed[name] = values
	}
	return sealed, nil
}

// SealedSecrets lists what must be masked of r's sealed values. Unless all of them open, it fails with an *api.Error.
func (e *Endpoint) SealedSecrets(r *Request) ([]string, error) {
	opened, err := e.unseal(r)
	return openedSecrets(opened), err
}

// unseal returns the headers that r's sealed values make.
func (e *Endpoint) unseal(r *Request) (http.Header, error) {
	if !e.credential.sealed {
		return nil, nil
	}
	if len(r.Sealed) == 0 || e.seal == nil {
		return nil, badRequest("this endpoint needs a sealed credential, in a header such as %sAuthorization", sealedPrefix)
	}
	opened, count := http.Header{}, 0
	for _, carrier := range slices.Sorted(maps.Keys(r.Sealed)) {
		name := http.CanonicalHeaderKey(carrier[len(sealedPrefix):])
		if !slices.Contains(e.seal.allowed, name) {
			return nil, badRequest("%.80q cannot be sent sealed; these can: %s", name, strings.Join(e.seal.allowed, ", "))
		}
		count += len(r.Sealed[carrier])
		if count > MaxSealed {
			return nil, badRequest("a request carries at most %d sealed values", MaxSealed)
		}
		for _, sealed := range r.Sealed[carrier] {
			value, ok := e.seal.open(sealed, e.info.Name)
			if !ok {
				return nil, badRequest("the sealed value in %s does not open: it is damaged, "+
					"or was sealed with another key or for another endpoint", carrier)
			}
			opened.Add(name, value)
		}
	}
	return opened, nil
}

// openedSecrets lists what must be masked of opened values: each whole, its token, and what Basic encodes.
func openedSecrets(opened http.Header) (secrets []string) {
	for _, values := range opened {
		for _, value := range values {
			secrets = append(secrets, withParts(value, lastWord(value))...)
			login, err := base64.StdEncoding.DecodeString(lastWord(value))
			if err == nil && strings.HasPrefix(strings.ToLower(value), "basic ") {
				secrets = append(secrets, basicSecrets(string(login))...)
			}
		}
	}
	return secrets
}
