package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

const (
	authorityLifetime   = 10 * 365 * 24 * time.Hour
	certificateLifetime = 7 * 24 * time.Hour
	backdating          = time.Hour
)

// authority is the CA that commands trust. Its key is in this process's memory alone, and ends with it.
type authority struct {
	cert    *x509.Certificate
	key     *ecdsa.PrivateKey
	hostKey *ecdsa.PrivateKey

	mu     sync.Mutex
	issued map[string]*tls.Certificate // by name; the broker's config bounds the names
}

func newAuthority() (_ *authority, err error) {
	a := &authority{issued: map[string]*tls.Certificate{}}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.hostKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	now := time.Now()
	a.cert = &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Wardgate sandbox CA " + rand.Text()[:8]},
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	a.cert, err = a.sign(a.cert, a.key)
	return a, err
}

func (a *authority) sign(template *x509.Certificate, subject *ecdsa.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, subject.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a *authority) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.cert.Raw})
}

// certificate returns one for a name or an address.
func (a *authority) certificate(name string, now time.Time) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cert := a.issued[name]; cert != nil && cert.Leaf.NotAfter.Sub(now) > certificateLifetime/2 {
		return cert, nil
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"Wardgate gateway"}},
		NotBefore:   now.Add(-backdating),
		NotAfter:    now.Add(certificateLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(name); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{name}
	}
	leaf, err := a.sign(template, a.hostKey)
	if err != nil {
		return nil, err
	}
	a.issued[name] = &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: a.hostKey, Leaf: leaf}
	return a.issued[name], nil
}
