package gateway

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
)

// credential is the header with which the broker authenticates to an upstream.
type credential struct {
	header  string // empty for auth type none
	value   string
	secrets []string
	missing string // the variable's name, if it has no value
	sealed  bool   // each request brings its own
}

// withDefaults fills in what the preset knows. Its header and prefix go with its type alone.
func (a Auth) withDefaults(p *Preset) Auth {
	a.Type = strings.ToLower(cmp.Or(a.Type, p.AuthType))
	if a.Type == "header" && a.Header == "" {
		a.Header, a.Prefix = p.AuthHeader, cmp.Or(a.Prefix, p.AuthPrefix)
	}
	return a
}

func (a Auth) check() error {
	switch a.Type {
	case "bearer", "basic", "header", "none":
	case "":
		return conffile.At(errors.New("is required: bearer, basic, header or none"), "type")
	case "plain", "ssh-key":
		return conffile.At(fmt.Errorf("%s belongs to the imap, smtp and ssh adapters; set adapter", a.Type), "type")
	default:
		return conffile.At(conffile.Unknown("auth type", a.Type, []string{"bearer", "basic", "header", "none"}), "type")
	}
	switch {
	case a.Type == "header" && !httpguts.ValidHeaderFieldName(a.Header):
		return conffile.At(fmt.Errorf("type header needs a header's name, found %q", a.Header), "header")
	case a.Type != "header" && a.Header+a.Prefix != "":
		return conffile.At(errors.New("header and prefix go with type header alone"), "type")
	case !httpguts.ValidHeaderFieldValue(a.Prefix):
		return conffile.At(errors.New("holds a control character"), "prefix")
	case a.Type == "none" && a.CredentialEnv != "":
		return conffile.At(errors.New("type none sends no credential"), "credential_env")
	case a.Type != "none" && a.CredentialEnv == "":
		return conffile.At(errors.New("is required"), "credential_env")
	}
	return nil
}

func compileAuth(a Auth, lookupEnv func(string) (string, bool)) (credential, error) {
	if a.Sealed && a.CredentialEnv != "" {
		return credential{}, conffile.At(errors.New("cannot go with credential_env; keep one"), "sealed")
	}
	if a.Sealed {
		return credential{sealed: true}, nil
	}
	if err := a.check(); err != nil || a.Type == "none" {
		return credential{}, err
	}
	secret, _ := lookupEnv(a.CredentialEnv)
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return credential{missing: a.CredentialEnv}, nil
	}
	if !httpguts.ValidHeaderFieldValue(secret) {
		return credential{}, conffile.At(fmt.Errorf("the value of %s holds a line break or another control character",
			a.CredentialEnv), "credential_env")
	}
	switch a.Type {
	case "bearer":
		return credential{header: "Authorization", value: "Bearer " + secret, secrets: []string{secret}}, nil
	case "header":
		// The variable may hold the scheme too, as in "Token abc".
		return credential{
			header:  http.CanonicalHeaderKey(a.Header),
			value:   a.Prefix + secret,
			secrets: withParts(secret, lastWord(secret)),
		}, nil
	}
	if !strings.Contains(secret, ":") {
		return credential{}, conffile.At(fmt.Errorf("for basic auth the value of %s must be user:password",
			a.CredentialEnv), "credential_env")
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	return credential{header: "Authorization", value: "Basic " + encoded, secrets: basicSecrets(secret)}, nil
}

// basicSecrets lists what must be masked of the user:password of basic auth.
func basicSecrets(login string) []string {
	user, password, _ := strings.Cut(login, ":")
	secrets := withParts(login, password, base64.RawStdEncoding.EncodeToString([]byte(login)))
	if isKey(user, password) {
		secrets = append(secrets, user)
	}
	return secrets
}

// checkCredential fails if the credential's variable has no value.
func (e *Endpoint) checkCredential() error {
	if e.credential.missing == "" {
		return nil
	}
	return &api.Error{
		Cause:   api.Upstream,
		Status:  http.StatusInternalServerError,
		Message: "the broker has no credential for this endpoint",
		Err:     fmt.Errorf("%s is not set", e.credential.missing),
	}
}

// withParts lists secret and those of its parts that are too long to be everyday words such as "X".
func withParts(secret string, parts ...string) []string {
	const shortest = 6
	secrets := []string{secret}
	for _, part := range parts {
		if len(part) >= shortest && part != secret {
			secrets = append(secrets, part)
		}
	}
	return secrets
}

// isKey reports whether user is itself the secret, as with APIs that take "KEY:" or "KEY:X".
func isKey(user, password string) bool {
	const shortestKey = 16
	return password == "" && user != "" || len(user) >= shortestKey && !strings.Contains(user, "@")
}
