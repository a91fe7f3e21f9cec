//go:build linux

package main

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// The name by which a client asks for a certificate chooses the kind of its key.
const (
	ecdsaHost = "ecdsa.example"
	rsaHost   = "rsa.example"
)

// certificate is a self-signed certificate in files. Its fields are exported for nginx's template.
type certificate struct{ Host, CertFile, KeyFile string }

// writeCertificates writes a certificate for ecdsaHost and one for rsaHost to dir. It also returns a pool that trusts
// them.
func writeCertificates(dir string) ([]certificate, *x509.CertPool, error) {
	ecdsaKey, ecdsaErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 2048)
	if err := errors.Join(ecdsaErr, rsaErr); err != nil {
		return nil, nil, err
	}
	trusted := x509.NewCertPool()
	first, ecdsaErr := writeCertificate(dir, ecdsaHost, ecdsaKey, trusted)
	second, rsaErr := writeCertificate(dir, rsaHost, rsaKey, trusted)
	return []certificate{first, second}, trusted, errors.Join(ecdsaErr, rsaErr)
}

func writeCertificate(dir, host string, key crypto.Signer, trusted *x509.CertPool) (certificate, error) {
	template := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 3, 0)}
	template.Subject.CommonName = host
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(signErr, keyErr); err != nil {
		return certificate{}, err
	}
	c := certificate{Host: host, CertFile: filepath.Join(dir, host+".crt"), KeyFile: filepath.Join(dir, host+".key")}
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	trusted.AppendCertsFromPEM(public)
	return c, errors.Join(os.WriteFile(c.CertFile, public, 0o600),
		os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}
