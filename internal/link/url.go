package link

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	whatwg "github.com/nlnwa/whatwg-url/url"
)

// MaxURLBytes limits a destination. It is well above the length that browsers and servers pass on.
const MaxURLBytes = 16384

var (
	startsWithDottedHost = regexp.MustCompile(`^[^\s./:@?#\\]+(\.[^\s./:@?#\\]+)+\.?(:\d+)?([/?#]|$)`)
	// startsWithScheme does not match a name before what could be a port, as in localhost:8080. It does match a scheme
	// before a telephone number.
	startsWithScheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+-]{0,31}):(\D|$|\d{6}|\d+[^\d/?#])`)
)

// Destination is a URL that a link may lead to.
type Destination struct {
	// URL is what was typed, trimmed, and with a scheme if it had none.
	URL string
	// Host is the host as a browser reads it, without a final dot.
	Host string
	// Port is empty if it is the scheme's default port.
	Port string
}

// Path returns the path that a browser would ask for, with its dots resolved.
func (d Destination) Path() string {
	_, end := authority(d.URL)
	parsed, err := whatwg.Parse("http://host" + d.URL[end:])
	if err != nil {
		return "" // This cannot happen, because the parser accepts every path.
	}
	return parsed.Pathname()
}

// ParseURL validates a destination. It keeps the bytes that were typed: a parser decides whether they are valid, but
// never rewrites them.
func ParseURL(typed string) (Destination, error) {
	url := strings.TrimSpace(typed)
	if err := checkText(url); err != nil {
		return Destination{}, err
	}
	if url == "" {
		return Destination{}, errors.New("is empty")
	}
	if schemeBytes(url) == 0 {
		if !startsWithDottedHost.MatchString(url) {
			return Destination{}, notHTTP(url)
		}
		url = "https://" + url
	}
	if len(url) > MaxURLBytes {
		return Destination{}, fmt.Errorf("is %d bytes long, and the limit is %d", len(url), MaxURLBytes)
	}

	start, end := authority(url)
	switch {
	case start == end:
		return Destination{}, errors.New(`has no host after "//"`)
	case strings.Contains(url[start:end], `\`):
		// Browsers read it as a slash and other clients do not, so they would disagree on the host.
		return Destination{}, errors.New("holds a backslash before its path")
	}
	if host := url[start:end]; plainHost(host) {
		return Destination{URL: url, Host: host}, nil
	}
	parsed, err := parseOrigin(url[:end])
	if err != nil {
		return Destination{}, fmt.Errorf("has an invalid host or port in %.100q", url[start:end])
	}
	return Destination{URL: url, Host: strings.TrimSuffix(parsed.Hostname(), "."), Port: parsed.Port()}, nil
}

// HostOf returns the host of a stored URL or of its Location header, spelled as in a Destination.
func HostOf(url string) string {
	if !Web(url) {
		host, _ := otherHost(url)
		return host
	}
	start, end := authority(url)
	if plainHost(url[start:end]) {
		return url[start:end]
	}
	// ParseURL would not do here, because the escapes in a Location can make it longer than MaxURLBytes.
	parsed, err := parseOrigin(url[:end])
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(parsed.Hostname(), ".")
}

// plainHost reports whether the parser would accept a host and leave it unchanged. Most hosts are like that, and
// skipping the parser saves more than everything else in a create costs.
func plainHost(host string) bool {
	for _, c := range []byte(host) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '.' && c != '-' {
			return false
		}
	}
	// A last label that begins with a digit may be part of an address.
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last != "" && last[0] >= 'a' && !strings.Contains(host, "xn--")
}

// ParseBaseURL validates the URL that short links begin with, and drops its final slashes.
func ParseBaseURL(typed string) (Destination, error) {
	base, err := ParseURL(strings.TrimRight(strings.TrimSpace(typed), "/"))
	if err == nil && strings.ContainsAny(base.URL, "?#@") {
		err = errors.New("must have no user, query or fragment")
	}
	return base, err
}

// parseOrigin parses the part of a URL up to the end of its port. A browser accepts every path, query and fragment, so
// the parser need not see them.
func parseOrigin(origin string) (*whatwg.Url, error) {
	// The parser's tables turn a capital sharp s into "ss", which would name another host.
	return whatwg.Parse(strings.ReplaceAll(origin, "ẞ", "ß") + "/")
}

// notHTTP returns the error for a destination that does not begin with http://, https:// or a host name.
func notHTTP(url string) error {
	match := startsWithScheme.FindStringSubmatch(url)
	switch {
	case match == nil:
		return errors.New("must start with http://, https:// or a host name such as example.com")
	case strings.EqualFold(match[1], "http") || strings.EqualFold(match[1], "https"):
		return fmt.Errorf(`needs "//" after %q`, match[1]+":")
	default:
		return fmt.Errorf("has the scheme %q, and only http and https are allowed unless the operator allows more", match[1])
	}
}

// schemeBytes returns the length of a leading "http://" or "https://", or 0.
func schemeBytes(url string) int {
	for _, scheme := range []string{"https://", "http://"} {
		if len(url) >= len(scheme) && strings.EqualFold(url[:len(scheme)], scheme) {
			return len(scheme)
		}
	}
	return 0
}

// authority returns where the user, host and port lie in an http(s) URL.
func authority(url string) (start, end int) {
	start = schemeBytes(url)
	if length := strings.IndexAny(url[start:], "/?#"); length >= 0 {
		return start, start + length
	}
	return start, len(url)
}

// Location returns a stored URL as a header can carry it: the host in punycode,
// and spaces and other bytes outside ASCII percent-escaped.
func Location(url string) string {
	if !strings.ContainsFunc(url, needsEscape) {
		return url
	}
	start, end := authority(url)
	start += strings.LastIndexByte(url[start:end], '@') + 1
	if host, _, _ := strings.Cut(url[start:end], ":"); Web(url) && strings.ContainsFunc(host, needsEscape) {
		if parsed, err := parseOrigin(url[:end]); err == nil {
			url = url[:start] + parsed.Hostname() + url[start+len(host):]
		}
	}
	return escape(url, "")
}

// escape percent-escapes the bytes that a header cannot carry, and also the bytes in the second argument.
func escape(text, also string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if needsEscape(rune(c)) || strings.IndexByte(also, c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

func needsEscape(r rune) bool {
	return r <= ' ' || r > '~'
}

// checkText refuses text that is not valid UTF-8 or that holds a control character. Such text would not stay one line
// in a file, a header or a terminal.
func checkText(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("is not valid UTF-8")
	}
	for _, r := range text {
		if unicode.IsControl(r) {
			return fmt.Errorf("holds the control character %U", r)
		}
	}
	return nil
}
