package events

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	tlsOptions = []string{"ca", "cert", "key"}
	hostPort   = regexp.MustCompile(`^(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d+))?$`)
)

// target is the parsed URL of a sink. Errors quote no part of the URL, because in a mistyped URL any part may be the
// password.
type target struct {
	user, password string
	hosts          []string
	path           string
	options        url.Values
	// tls is nil if the connection does not use TLS.
	tls *tls.Config
}

// parseTarget parses a sink's URL. It accepts the two given schemes, the TLS options and ownOptions. It does not use
// url.Parse, which allows only one host, quotes its input in errors, and fails on the slashes in the passwords that
// hosted services generate.
func parseTarget(text, plainScheme, tlsScheme string, ownOptions ...string) (t target, err error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), "://")
	scheme = strings.ToLower(scheme)
	if !found || scheme != plainScheme && scheme != tlsScheme {
		return t, fmt.Errorf("must begin with %s:// or %s://", plainScheme, tlsScheme)
	}
	at := strings.LastIndex(rest, "@")
	if at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		var userErr, passwordErr error
		t.user, userErr = url.PathUnescape(user)
		t.password, passwordErr = url.PathUnescape(password)
		if userErr != nil || passwordErr != nil {
			return t, errors.New("a % in the user or the password must be written %25")
		}
		if t.user == "" {
			return t, errors.New("has no user before the @")
		}
		rest = rest[at+1:]
	}
	rest, query, _ := strings.Cut(rest, "?")
	hosts, path, _ := strings.Cut(rest, "/")
	t.path = strings.TrimSuffix(path, "/")
	for host := range strings.SplitSeq(hosts, ",") {
		host = strings.TrimSpace(host)
		if !isHost(host) {
			return t, errors.New("a server must be HOST or HOST:PORT, with a port from 1 to 65535")
		}
		t.hosts = append(t.hosts, host)
	}
	t.options, err = url.ParseQuery(query)
	if err != nil {
		return t, errors.New("its options must be NAME=VALUE, joined by &")
	}
	known := slices.Concat(ownOptions, tlsOptions)
	for name, values := range t.options {
		switch {
		case !slices.Contains(known, name):
			return t, fmt.Errorf("has an option that is none of %s", strings.Join(known, ", "))
		case len(values) > 1 || values[0] == "":
			return t, fmt.Errorf("the option %s must have one value", name)
		case scheme != tlsScheme && slices.Contains(tlsOptions, name):
			return t, fmt.Errorf("the option %s needs %s://", name, tlsScheme)
		}
	}
	if scheme == tlsScheme {
		t.tls, err = loadTLS(t.options)
	}
	return t, err
}

func isHost(text string) bool {
	match := hostPort.FindStringSubmatch(text)
	if match == nil {
		return false
	}
	port, err := strconv.ParseUint(match[1], 10, 16)
	return match[1] == "" || err == nil && port > 0
}

func loadTLS(options url.Values) (*tls.Config, error) {
	config := &tls.Config{}
	if options.Has("ca") {
		authorities, err := os.ReadFile(options.Get("ca"))
		if err != nil {
			return nil, fmt.Errorf("the option ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("the option ca names a file with no PEM certificate")
		}
	}
	if options.Has("cert") != options.Has("key") {
		return nil, errors.New("the options cert and key need each other")
	}
	if options.Has("cert") {
		pair, err := tls.LoadX509KeyPair(options.Get("cert"), options.Get("key"))
		if err != nil {
			return nil, fmt.Errorf("the options cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// redact replaces the password in text with asterisks. A server's error message may repeat what the server was sent.
func (t target) redact(text string) string {
	if t.password == "" {
		return text
	}
	return strings.ReplaceAll(text, t.password, "***")
}
