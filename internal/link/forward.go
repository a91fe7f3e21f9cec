package link

import (
	"encoding/hex"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// UTM is the parameters of a campaign.
type UTM struct {
	Source   string `json:"source,omitempty"`
	Medium   string `json:"medium,omitempty"`
	Campaign string `json:"campaign,omitempty"`
	Term     string `json:"term,omitempty"`
	Content  string `json:"content,omitempty"`
}

const maxUTMBytes = 500

func (u *UTM) fields() [5]*string {
	return [...]*string{&u.Source, &u.Medium, &u.Campaign, &u.Term, &u.Content}
}

var utmNames = [...]string{"source", "medium", "campaign", "term", "content"}

// ParseUTM trims and checks each parameter.
func ParseUTM(u UTM) (_ UTM, err error) {
	for i, field := range u.fields() {
		if *field, err = ParseLine(*field, maxUTMBytes); err != nil {
			return u, errors.New("has a " + utmNames[i] + " that " + err.Error())
		}
	}
	return u, nil
}

// Query returns the parameters that are set, as a URL carries them.
func (u UTM) Query() string {
	var pairs []string
	for i, field := range u.fields() {
		if *field != "" {
			pairs = append(pairs, "utm_"+utmNames[i]+"="+strings.ReplaceAll(url.QueryEscape(*field), "+", "%20"))
		}
	}
	return strings.Join(pairs, "&")
}

// cutBefore leaves the separator with what follows it.
func cutBefore(text, separators string) (before, from string) {
	if i := strings.IndexAny(text, separators); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// WithQuery adds a query before the fragment, in place of the parameters that have its names. All other bytes stay as they are.
func WithQuery(location, query string) string {
	if query == "" {
		return location
	}
	nameOf := func(pair string) string {
		name, _, _ := strings.Cut(pair, "=")
		if plain, err := url.QueryUnescape(name); err == nil {
			return plain
		}
		return name
	}
	replaced := map[string]bool{}
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			replaced[nameOf(pair)] = true
		}
	}
	location, fragment := cutBefore(location, "#")
	base, old, _ := strings.Cut(location, "?")
	kept := strings.Join(slices.DeleteFunc(strings.Split(old, "&"), func(pair string) bool { return replaced[nameOf(pair)] }), "&")
	if kept != "" && !strings.HasSuffix(kept, "&") {
		kept += "&"
	}
	return base + "?" + kept + escape(query, "#") + fragment
}

// ErrClimbs refuses a path that could leave the destination's.
var ErrClimbs = errors.New(`has a segment that is ".."`)

// emptySegments could make a path begin with two slashes, which the destination's own code may take for another host.
var emptySegments = regexp.MustCompile(`^((\.|%2[eE])?/)+`)

// WithPath adds a path, as a visitor sent it, under that of a web URL.
func WithPath(location, path string) (string, error) {
	if climbs(path) {
		return "", ErrClimbs
	}
	if path = emptySegments.ReplaceAllString(path, ""); path == "" {
		return location, nil
	}
	base, tail := cutBefore(location, "?#")
	return strings.TrimSuffix(base, "/") + "/" + escape(path, `\?#`) + tail, nil
}

// climbs reads a path as the most lenient server might: unescaped again and again, with
// backslashes for slashes, and without blanks or what follows a semicolon in a segment.
func climbs(path string) bool {
	const mostEscapings = 4
	for range mostEscapings {
		plain := string(AppendUnescaped(nil, []byte(path)))
		if plain == path {
			return slices.ContainsFunc(strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' }), func(segment string) bool {
				segment, _ = cutBefore(segment, ";?#")
				return strings.Join(strings.FieldsFunc(segment, func(r rune) bool { return r <= ' ' }), "") == ".."
			})
		}
		path = plain
	}
	return true
}

// AppendUnescaped is url.PathUnescape without its allocation. A bad escape stays
// as it is, and since no key holds "%", it finds no link.
func AppendUnescaped(to, path []byte) []byte {
	for i := 0; i < len(path); i++ {
		if path[i] == '%' && i+2 < len(path) {
			if decoded, err := hex.AppendDecode(to, path[i+1:i+3]); err == nil {
				to, i = decoded, i+2
				continue
			}
		}
		to = append(to, path[i])
	}
	return to
}
