package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"wardgate/internal/conffile"
)

// A key with fewer bytes than shortKey gets a warning.
const shortKey = 16

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.]*$`)
	hexKey       = regexp.MustCompile(`^[0-9a-f]{32,}$`)
	secretHeader = regexp.MustCompile(`(?i)auth|token|key|secret|cookie|signature`)
)

// keyring gathers the secrets that a config names. It keeps its errors, so that callers
// need not check each look-up and every missing variable is reported at once.
type keyring struct {
	file   *conffile.File
	lookup conffile.Lookup

	secrets []string
	owners  map[string][]any // where each key that identifies someone is configured
	weak    [][]any          // where the short ones are
	missing []error
	refused error // the first key that is present and cannot be used
}

// hold notes a secret, so that it is masked, and returns it.
func (k *keyring) hold(secret string) string {
	if secret != "" {
		k.secrets = append(k.secrets, secret)
	}
	return secret
}

func (k *keyring) holdPassword(rawURL string) {
	if u, err := url.Parse(rawURL); err == nil {
		password, _ := u.User.Password()
		k.hold(password)
	}
}

// holdHeaders notes the credentials among headers, without a scheme such as "Bearer".
func (k *keyring) holdHeaders(headers map[string]string) {
	for name, value := range headers {
		if secretHeader.MatchString(name) {
			k.hold(value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
}

// secret returns the value of the variable that the config names at path. With no name, there is none.
func (k *keyring) secret(variable string, path ...any) string {
	if variable == "" {
		return ""
	}
	if !variableName.MatchString(variable) || hexKey.MatchString(variable) {
		// The value is not quoted: it is often the secret itself.
		k.refuse(errors.New("want the name of an environment variable, without $, and not its value"), path)
		return ""
	}
	value, set := k.lookup(variable)
	if strings.TrimSpace(value) != "" {
		return k.hold(value)
	}
	problem := fmt.Errorf("%s is not set; set it in the environment or in the -env file", variable)
	if set {
		problem = fmt.Errorf("%s is empty; give it a secret value", variable)
	}
	k.missing = append(k.missing, k.file.Locate(conffile.At(problem, path...)))
	return ""
}

// key is secret for a value that identifies someone.
func (k *keyring) key(variable string, path ...any) string {
	return k.claim(k.secret(variable, path...), path...)
}

// claim checks that key can be sent in a header, and identifies nobody else.
func (k *keyring) claim(key string, path ...any) string {
	switch owner, taken := k.owners[key]; {
	case key == "":
	case taken:
		line, _ := k.file.Find(owner...)
		k.refuse(fmt.Errorf("the same key is used on line %d, at %s; each needs a key of its own", line,
			pathText(owner)), path)
	case key != strings.TrimSpace(key):
		k.refuse(errors.New("the key starts or ends with a space or a line break; remove it"), path)
	default:
		k.owners[key] = path
		if len(key) < shortKey {
			k.weak = append(k.weak, path)
		}
	}
	return key
}

func (k *keyring) refuse(problem error, path []any) {
	if k.refused == nil {
		k.refused = conffile.At(problem, path...)
	}
}

func pathText(path []any) string {
	return strings.TrimSuffix(conffile.At(errors.New(""), path...).Error(), ": ")
}

// checkKeySource wants exactly one way for an agent or conclave to get its key.
func checkKeySource(keyEnv string, paired bool) error {
	switch {
	case keyEnv == "" && !paired:
		return errors.New("needs key_env, the variable that holds its key, or else paired: true")
	case keyEnv != "" && paired:
		return conffile.At(errors.New("cannot go with key_env; keep one"), "paired")
	}
	return nil
}
