package brokercli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"wardgate/internal/broker/config"
)

func TestDoctorOnACertificateOverItsLife(t *testing.T) {
	issued, day := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), 24*time.Hour
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotBefore: issued, NotAfter: issued.Add(90 * day)}
	certificate, signing := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, encoding := x509.MarshalPKCS8PrivateKey(key)
	path := filepath.Join(t.TempDir(), "tls.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	if err := errors.Join(signing, encoding, os.WriteFile(path, both, 0o600)); err != nil {
		t.Fatal(err)
	}
	for age, want := range map[time.Duration]string{
		-day:     "FAIL  tls: the certificate is not valid before 2030-01-01",
		day:      "ok    tls: the certificate matches",
		80 * day: "warn  tls: the certificate expires on 2030-04-01",
		91 * day: "FAIL  tls: the certificate expired on 2030-04-01",
	} {
		var out strings.Builder
		var d doctor
		d.Out = &out
		d.checkTLS(&config.Server{TLS: &config.TLS{CertFile: path, KeyFile: path}}, issued.Add(age))
		if !strings.HasPrefix(out.String(), want) {
			t.Errorf("after %v: want %q, got %q", age, want, &out)
		}
	}
}
