package link

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	schemeName = regexp.MustCompile(`^[a-z][a-z0-9+.-]{0,63}$`)
	// neverAllowed lists the schemes that run code, read the visitor's files, or wrap a URL that may do so.
	neverAllowed = []string{"javascript", "vbscript", "data", "file", "blob", "filesystem", "view-source", "jar", "about"}
)

// ParseScheme reads the name of a scheme that an operator wants to allow in destinations.
func ParseScheme(typed string) (string, error) {
	scheme := strings.TrimRight(strings.ToLower(strings.TrimSpace(typed)), ":/")
	if !schemeName.MatchString(scheme) {
		return "", fmt.Errorf("%.40q is not the name of a scheme", typed)
	}
	if slices.Contains(neverAllowed, scheme) {
		return "", fmt.Errorf("%s can never be allowed", scheme)
	}
	return scheme, nil
}

// Web reports whether a stored URL is http or https.
func Web(url string) bool {
	return schemeBytes(url) > 0
}

// ParseURLOf is ParseURL, but also accepts a URL with one of these schemes, which must come from ParseScheme.
func ParseURLOf(typed string, schemes []string) (Destination, error) {
	url := strings.TrimSpace(typed)
	asTyped, rest, _ := strings.Cut(url, ":")
	scheme := strings.ToLower(asTyped)
	// A letter such as İ has a lower case in ASCII, but to a browser it makes the URL a relative one.
	allowed := len(scheme) == len(asTyped) && slices.Contains(schemes, scheme) && !slices.Contains(neverAllowed, scheme)
	if !allowed || scheme == "http" || scheme == "https" {
		return ParseURL(typed)
	}
	if err := checkText(url); err != nil {
		return Destination{}, err
	}
	switch {
	case rest == "":
		return Destination{}, errors.New("has nothing after its scheme")
	case len(url) > MaxURLBytes:
		return Destination{}, fmt.Errorf("is %d bytes long, and the limit is %d", len(url), MaxURLBytes)
	}
	host, err := otherHost(url)
	return Destination{URL: url, Host: host}, err
}

// schemesWithHost lists the schemes, besides http and https, in which browsers find a host even without "//".
var schemesWithHost = []string{"ftp", "ws", "wss"}

// otherHost returns the host of a URL that is not http or https. A URL that opens an app has no host, even if a bare
// word follows its "//".
func otherHost(url string) (string, error) {
	scheme, rest, _ := strings.Cut(url, ":")
	needsHost := slices.Contains(schemesWithHost, strings.ToLower(scheme))
	if !needsHost && !strings.HasPrefix(rest, "//") {
		return "", nil
	}
	// Only the host is read, since the escapes of a Location may take the rest past a URL's limit.
	host, _ := cutBefore(strings.TrimPrefix(rest, "//"), "/?#")
	asWeb, err := ParseURL("http://" + host)
	switch {
	case err != nil && (needsHost || strings.Contains(host, ".")):
		return "", errors.New(`has no valid host after "//"`)
	case needsHost || strings.ContainsAny(asWeb.Host, ".[") || asWeb.Host == "localhost":
		return asWeb.Host, nil
	}
	return "", nil
}
