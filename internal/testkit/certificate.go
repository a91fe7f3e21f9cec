package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a self-signed certificate and its key, in PEM.
type Certificate struct {
	Cert, Key string
	Leaf      *x509.Certificate
}

// NewCertificate returns a certificate for a host name or an IP address. It is valid for the next hour.
func NewCertificate(tb testing.TB, host string) Certificate {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(tb, err)
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), DNSNames: []string{host}}
	if address := net.ParseIP(host); address != nil {
		template.DNSNames = nil
		template.IPAddresses = []net.IP{address}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(tb, err)
	leaf, err := x509.ParseCertificate(signed)
	Must(tb, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	Must(tb, err)
	return Certificate{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})), Leaf: leaf,
	}
}

// Save writes the certificate and its key to two new files, and returns their paths.
func (c Certificate) Save(tb testing.TB) (certFile, keyFile string) {
	tb.Helper()
	dir := Dir(tb)
	certFile = filepath.Join(dir, "cert.pem")
	keyFile = filepath.Join(dir, "key.pem")
	Must(tb, os.WriteFile(certFile, []byte(c.Cert), 0o600))
	Must(tb, os.WriteFile(keyFile, []byte(c.Key), 0o600))
	return certFile, keyFile
}
