package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func trusting(certificates ...testkit.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate.Leaf)
	}
	return pool
}

// browserAt returns a client that connects to one address whatever the URL's host is. The client makes a new TLS
// handshake for each request, and follows no redirect.
func browserAt(address string, roots *x509.CertPool) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, address)
			},
			TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true, ForceAttemptHTTP2: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// shownBy returns the certificate that the server at an address shows for a host. It returns nil if the request fails,
// as it does if the roots do not verify the certificate.
func shownBy(address, host string, roots *x509.CertPool) *x509.Certificate {
	response, err := browserAt(address, roots).Get("https://" + host + "/healthz")
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	return response.TLS.PeerCertificates[0]
}

func wantRedirect(t *testing.T, browser *http.Client, url string, status int, location string) {
	t.Helper()
	response, err := browser.Get(url)
	testkit.Must(t, err)
	defer response.Body.Close()
	testkit.Equal(t, url, answer{status: response.StatusCode, location: response.Header.Get("Location")}, answer{status: status, location: location})
}

func TestHTTPSFromFiles(t *testing.T) {
	t.Parallel()
	first, other, renewed := testkit.NewCertificate(t, "go.example.com"), testkit.NewCertificate(t, "brand.example.org"), testkit.NewCertificate(t, "go.example.com")
	certFile, keyFile := first.Save(t)
	otherCert, otherKey := other.Save(t)
	node := startDaemon(t, "serve", "--tls-listen", anyPort, "--tls-cert", certFile, "--tls-key", keyFile, "--tls-cert", otherCert, "--tls-key", otherKey)
	roots := trusting(first, other, renewed)
	secure, plain := browserAt(node.TLSAddress, roots), browserAt(strings.TrimPrefix(node.URL, "http://"), nil)

	// Commands on the node's own machine still use plain HTTP.
	_, err := node.Client().CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/sale", CustomAlias: "sale"}, "")
	testkit.Must(t, err)
	wantRedirect(t, secure, "https://go.example.com/sale", http.StatusFound, "https://example.com/sale")
	testkit.Equal(t, "the second host has its own", other.Leaf.Equal(shownBy(node.TLSAddress, "brand.example.org", roots)), true)

	request, err := http.NewRequest(http.MethodGet, "https://go.example.com/api/v1/links/sale", nil)
	testkit.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+node.AdminToken())
	response, err := secure.Do(request)
	testkit.Must(t, err)
	var shown api.Link
	testkit.Must(t, errors.Join(json.NewDecoder(response.Body).Decode(&shown), response.Body.Close()))
	testkit.Equal(t, "the short link", shown.ShortURL, "https://go.example.com/sale")

	_, securePort, _ := net.SplitHostPort(node.TLSAddress)
	for from, to := range map[string]string{
		"http://go.example.com/a%2Fb//c?x=%26&y": "https://go.example.com/a%2Fb//c?x=%26&y",
		"http://go.example.com:80/":              "https://go.example.com/",
		"http://go.example.com:8080/admin":       "https://go.example.com:" + securePort + "/admin",
		"http://go.example.com//example.net/":    "https://go.example.com//example.net/",
	} {
		wantRedirect(t, plain, from, http.StatusPermanentRedirect, to)
	}
	wantRedirect(t, plain, "http://go.example.com/readyz", http.StatusOK, "")

	writeFile(t, certFile, renewed.Cert)
	node.Await("it sees that the key does not fit", func() bool {
		testkit.Equal(t, "the old certificate stays", first.Leaf.Equal(shownBy(node.TLSAddress, "go.example.com", roots)), true)
		return strings.Contains(node.Logs(), "the old certificate stays in force")
	})
	writeFile(t, keyFile, renewed.Key)
	node.Await("it shows the new certificate", func() bool { return renewed.Leaf.Equal(shownBy(node.TLSAddress, "go.example.com", roots)) })
	node.Stop()
}

func TestUnusableTLSSettingsAreRefused(t *testing.T) {
	t.Parallel()
	certFile, keyFile := testkit.NewCertificate(t, "go.example.com").Save(t)
	_, otherKey := testkit.NewCertificate(t, "go.example.com").Save(t)
	const noAuthority = "--acme-ca=https://127.0.0.1:1/dir"
	for words, args := range map[string][]string{
		"needs --tls-listen":  {"--tls-cert", certFile, "--tls-key", keyFile},
		"or --acme-email":     {"--tls-listen", anyPort},
		"needs one --tls-key": {"--tls-listen", anyPort, "--tls-cert", certFile},
		"does not match":      {"--tls-listen", anyPort, "--tls-cert", certFile, "--tls-key", otherKey},
		"no such file":        {"--tls-listen", anyPort, "--tls-cert", certFile + ".old", "--tls-key", keyFile},
		"needs --base-url":    {"--tls-listen", anyPort, "--acme-email", "ops@example.com", noAuthority},
		"no e-mail address":   {"--tls-listen", anyPort, "--acme-email", "yes", noAuthority},
	} {
		node := newProcess(t, append([]string{"serve"}, args...)...)
		node.Spawn()
		if node.Wait() == 0 || !strings.Contains(node.Logs(), words) {
			t.Errorf("%q ended with %q, which lacks %q", args, node.Logs(), words)
		}
	}
}

func TestACMEEmailIsABareAddress(t *testing.T) {
	t.Parallel()
	flags := edgeFlags{BaseURL: "https://go.example.com", tlsFlags: tlsFlags{TLSListen: anyPort, ACMEEmail: " ops@example.com "}}
	testkit.Must(t, flags.checkTLS())
	flags.ACMEEmail = "Operations <ops@example.com>"
	testkit.Equal(t, "the refusal", fmt.Sprint(flags.checkTLS()), "--acme-email takes the bare address, ops@example.com")
}
