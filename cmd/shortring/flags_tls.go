package main

import (
	"errors"
	"fmt"
	"net/mail"
	"strings"

	"shortring/router"
)

// tlsFlags holds the flags that turn on HTTPS and say where its certificates come from.
type tlsFlags struct {
	TLSListen listenAddress `name:"tls-listen" placeholder:"HOST:PORT" help:"Speak HTTPS here, and have --listen redirect to it. It needs --tls-cert or --acme-email."`
	TLSCert   []string      `name:"tls-cert" placeholder:"FILE" help:"A certificate and its chain, in PEM. It is read again when it changes. Repeat it for more."`
	TLSKey    []string      `name:"tls-key" placeholder:"FILE" help:"The key of each --tls-cert, in the same order."`
	ACMEEmail string        `name:"acme-email" placeholder:"ADDRESS" help:"Obtain and renew a certificate for the host of --base-url and for every domain. By giving it you accept the authority's terms."`
	ACMECA    string        `name:"acme-ca" placeholder:"URL" help:"The ACME directory of the authority, if that is not Let's Encrypt."`
}

func (f tlsFlags) tls() router.TLS {
	return router.TLS{
		CertFiles: f.TLSCert,
		KeyFiles:  f.TLSKey,
		Email:     strings.TrimSpace(f.ACMEEmail),
		Directory: strings.TrimSpace(f.ACMECA),
	}
}

func (f edgeFlags) checkTLS() error {
	settings := f.tls()
	hasSource := len(settings.CertFiles)+len(settings.KeyFiles) > 0 || settings.Email != ""
	address, addressErr := mail.ParseAddress(settings.Email)
	switch {
	case f.TLSListen == "" && hasSource:
		return errors.New("a certificate needs --tls-listen, such as :443")
	case f.TLSListen != "" && !hasSource:
		return errors.New("--tls-listen needs --tls-cert and --tls-key, or --acme-email")
	case settings.Email == "" && settings.Directory != "":
		return errors.New("--acme-ca needs --acme-email")
	case settings.Email == "":
		return nil
	case addressErr != nil:
		return fmt.Errorf("--acme-email: %q is no e-mail address", settings.Email)
	case address.Address != settings.Email:
		// The certificate authority would refuse a form such as "Name <address>", and only the log would say so.
		return fmt.Errorf("--acme-email takes the bare address, %s", address.Address)
	case f.BaseURL == "" && len(settings.CertFiles) == 0:
		return errors.New("--acme-email needs --base-url, such as https://go.example.com, " +
			"which names the first host to certify")
	}
	return nil
}
