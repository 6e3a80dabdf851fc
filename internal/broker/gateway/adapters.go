package gateway

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/gateway/adapter"
	"wardgate/internal/conffile"
)

const (
	adapterHTTP = "http"
	adapterIMAP = "imap"
	adapterSMTP = "smtp"
	adapterSSH  = "ssh"
)

func checkAdapter(name string) error {
	name = strings.ToLower(name)
	if name == "exec" {
		return errors.New("the exec adapter is not supported; a conclave runs commands")
	}
	return conffile.OneOf("adapter", name, adapterHTTP, adapterIMAP, adapterSMTP, adapterSSH)
}

// presetName names the spec's preset. An adapter's capabilities are those of the preset of its name.
func (s *Spec) presetName() string {
	name := strings.ToLower(s.Adapter)
	if s.Preset != "" || len(s.Capabilities) == 0 || name == adapterHTTP {
		return s.Preset
	}
	return name
}

// checkKeys refuses the keys that belong to another adapter than the named one.
func (s *Spec) checkKeys(name string) error {
	only := func(owner string, set bool, path ...any) error {
		if !set || owner == name {
			return nil
		}
		return conffile.At(fmt.Errorf("belongs to the %s adapter, and this endpoint's is %s", owner, name), path...)
	}
	return cmp.Or(
		only(adapterIMAP, s.IMAP != nil, "imap"),
		only(adapterSMTP, s.SMTP != nil, "smtp"),
		only(adapterSSH, s.SSH != nil, "ssh"),
		only(adapterHTTP, s.AllowedUpstreams != nil, "allowed_upstreams"),
		only(adapterHTTP, s.Hosts != nil, "hosts"),
		only(adapterHTTP, s.Auth.Sealed, "auth", "sealed"),
	)
}

func (e *Endpoint) compileAdapter(spec Spec, lookupEnv func(string) (string, bool)) (err error) {
	variable := spec.Auth.CredentialEnv
	if variable == "" {
		return conffile.At(errors.New("is required"), "auth", "credential_env")
	}
	secret, _ := lookupEnv(variable)
	settings := adapter.Settings{URL: e.info.Upstream, Credential: strings.TrimSpace(secret), Timeout: e.timeout}
	e.credential.secrets = loginSecrets(settings.Credential)
	switch e.adapterName {
	case adapterIMAP:
		e.adapter, err = adapter.NewIMAP(settings, *cmp.Or(spec.IMAP, &adapter.IMAPSpec{}))
	case adapterSMTP:
		e.adapter, err = adapter.NewSMTP(settings, *cmp.Or(spec.SMTP, &adapter.SMTPSpec{}))
	case adapterSSH:
		// Some ways to set a variable leave \n as it is typed.
		settings.Credential = strings.ReplaceAll(settings.Credential, `\n`, "\n")
		e.credential.secrets = keySecrets(settings.Credential)
		e.adapter, err = adapter.NewSSH(settings, *cmp.Or(spec.SSH, &adapter.SSHSpec{}))
	}
	if err != nil {
		return err
	}
	e.upstream = e.adapter.Address()
	if settings.Credential == "" {
		e.credential = credential{missing: variable}
	} else if problem := e.adapter.Unusable(); problem != nil {
		e.warnings = append(e.warnings, problem.Error()+", so requests will fail")
	}
	return nil
}

// loginSecrets lists what must be masked of user:password. With no colon it is only a user's name.
func loginSecrets(login string) []string {
	user, password, ok := strings.Cut(login, ":")
	if !ok {
		return nil
	}
	return withParts(login, password, base64.RawStdEncoding.EncodeToString([]byte("\x00"+user+"\x00"+password)))
}

// keySecrets lists the lines of a private key.
func keySecrets(pem string) (lines []string) {
	const shortest = 16
	for line := range strings.FieldsSeq(pem) {
		if len(line) >= shortest {
			lines = append(lines, line)
		}
	}
	return lines
}

// IsHTTP reports whether the endpoint's requests go through [Endpoint.Send]. Others go through [Endpoint.Prepare].
func (e *Endpoint) IsHTTP() bool { return e.adapter == nil }

// folderSlashes makes a folder's path one text to the rules, however the agent writes its slashes.
var folderSlashes = strings.NewReplacer("%2F", "/", "%2f", "/")

// adapterHeader stands in for the agent's headers, which no adapter reads. It tells an approver's
// client what kind of body it is shown.
func (e *Endpoint) adapterHeader() http.Header {
	switch e.adapterName {
	case adapterSMTP:
		return http.Header{"Content-Type": {"email"}}
	case adapterSSH:
		return http.Header{"Content-Type": {"ssh-exec"}}
	}
	return http.Header{}
}

// destinations lists the further paths that deny and ask rules must see for r.
func (e *Endpoint) destinations(r *Request) []string {
	if e.adapterName != adapterIMAP {
		return nil
	}
	query, _ := url.ParseQuery(r.Query) // Prepare refuses a malformed one
	return adapter.MovedPath(unescape(r.Path), query)
}

// Prepare reads a request to an adapter, whose body may be nil. Errors are of type *api.Error.
func (e *Endpoint) Prepare(r *Request, body io.Reader) (*adapter.Call, error) {
	if err := e.checkCredential(); err != nil {
		return nil, err
	}
	if err := e.adapter.Unusable(); err != nil {
		return nil, &api.Error{
			Cause:   api.Upstream,
			Message: "this endpoint's settings are incomplete; the operator can see how with wardgate check",
			Err:     err,
		}
	}
	query, err := url.ParseQuery(r.Query)
	if err != nil {
		return nil, badRequest("the query is malformed: %v", err)
	}
	request := adapter.Request{Method: r.Method, Path: unescape(r.Path), Query: query}
	if body != nil {
		if request.Body, err = io.ReadAll(body); err != nil {
			return nil, err
		}
	}
	return e.adapter.Prepare(request)
}
