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

// target is a sink's URL. Errors quote no part of it, since in a mistyped one any part may be the password.
type target struct {
	user, password string
	hosts          []string
	path           string
	options        url.Values
	// tls is nil for a plain connection.
	tls *tls.Config
}

// parseTarget does without net/url, which takes one host only, quotes its input in errors,
// and trips on the slashes in the passwords that hosted services hand out.
func parseTarget(text, plainScheme, tlsScheme string, ownOptions ...string) (t target, err error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), "://")
	if scheme = strings.ToLower(scheme); !found || scheme != plainScheme && scheme != tlsScheme {
		return t, fmt.Errorf("must begin with %s:// or %s://", plainScheme, tlsScheme)
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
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
		if host = strings.TrimSpace(host); !isHost(host) {
			return t, errors.New("a server must be HOST or HOST:PORT, with a port from 1 to 65535")
		}
		t.hosts = append(t.hosts, host)
	}
	if t.options, err = url.ParseQuery(query); err != nil {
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
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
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

// hide is for what a server says, which may repeat what it was sent.
func (t target) hide(text string) string {
	if t.password == "" {
		return text
	}
	return strings.ReplaceAll(text, t.password, "***")
}
