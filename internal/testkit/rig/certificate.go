package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// Certify writes a private CA as ca.pem, and cert.pem and key.pem for 127.0.0.1, into the rig's folder.
func (r *Rig) Certify() error {
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "rig CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "broker"},
		NotBefore:   from,
		NotAfter:    until,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	write := func(name, kind string) func([]byte, error) error {
		return func(der []byte, err error) error {
			return errors.Join(err, r.Write(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))))
		}
	}
	return errors.Join(
		write("ca.pem", "CERTIFICATE")(x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)),
		write("cert.pem", "CERTIFICATE")(x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)),
		write("key.pem", "PRIVATE KEY")(x509.MarshalPKCS8PrivateKey(key)))
}
