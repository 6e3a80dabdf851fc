package admin

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"mvdan.cc/sh/v3/syntax"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
)

// usualCAFile is where the instructions expect a private CA's certificate, unless they are given a place.
const usualCAFile = "/etc/wardgate/ca.pem"

// Code is a pairing code, with what to type on the new host.
type Code struct {
	store.Invitation
	Code    string `json:"code"`
	Command string `json:"command"`
	// Config is what wardgate-cli must find at ConfigPath before an agent runs Command.
	Config     string `json:"config,omitempty"`
	ConfigPath string `json:"config_path,omitempty"`
	// Curl prints an agent's key, for one that speaks MCP or HTTP.
	Curl string `json:"curl,omitempty"`
	// Link signs an operator in to the console.
	Link string `json:"link,omitempty"`
	// CAFile is where the commands expect the certificate of the broker's private CA.
	CAFile string `json:"ca_file,omitempty"`
	// Replaces means that the name is paired already, and loses its key when the code is used.
	Replaces bool `json:"replaces,omitempty"`
}

func (c *Code) instruct(server, cliConfig string) {
	trust := func(flag string) string {
		if c.CAFile == "" {
			return ""
		}
		return " " + flag + " " + shellWord(c.CAFile)
	}
	switch c.Kind {
	case store.KindConclave:
		c.Command = fmt.Sprintf("conclave pair --server %s%s %s", shellWord(server), trust("--ca-file"), c.Code)
	case store.KindOperator:
		c.Link = server + "/hitl#code=" + c.Code
		c.Command = fmt.Sprintf("(umask 077; wardgate pair redeem --server %s%s %s >> .env)",
			shellWord(server), trust("--ca-file"), c.Code)
	case store.KindAgent:
		c.ConfigPath = cliConfig
		c.Config = fmt.Sprintf("server: %q\nkey_env: WARDGATE_AGENT_KEY", server)
		if c.CAFile != "" {
			c.Config += fmt.Sprintf("\nca_file: %q", c.CAFile)
		}
		c.Command = fmt.Sprintf("(umask 077; wardgate-cli pair %s >> .env)", c.Code)
		c.Curl = fmt.Sprintf(`curl -sS%s %s -d '{"code": "%s"}'`,
			trust("--cacert"), shellWord(server+api.RedeemPath), c.Code)
	}
}

// shellWord quotes a URL or a path, if a shell would make anything else of it.
func shellWord(text string) string {
	quoted, _ := syntax.Quote(text, syntax.LangBash) // it fails only on a NUL, which neither can hold
	return quoted
}

// defaultCAFile gives usualCAFile if the broker has a certificate that this system does not trust.
func defaultCAFile(files *config.TLS) string {
	if files == nil {
		return ""
	}
	pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	if err != nil {
		return ""
	}
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
	for _, der := range pair.Certificate[1:] {
		if issuer, err := x509.ParseCertificate(der); err == nil {
			options.Intermediates.AddCert(issuer)
		}
	}
	if _, err := pair.Leaf.Verify(options); err != nil {
		return usualCAFile
	}
	return ""
}
