package link

import (
	"encoding/hex"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// UTM holds the parameters of a campaign, which a visit adds to the destination's query.
type UTM struct {
	Source   string `json:"source,omitempty"`
	Medium   string `json:"medium,omitempty"`
	Campaign string `json:"campaign,omitempty"`
	Term     string `json:"term,omitempty"`
	Content  string `json:"content,omitempty"`
}

// maxUTMBytes limits each parameter of a campaign.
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

// Trimmed returns the parameters without the blanks at their ends.
func (u UTM) Trimmed() UTM {
	for _, field := range u.fields() {
		*field = strings.TrimSpace(*field)
	}
	return u
}

// Query returns the parameters that are set, as a URL carries them.
func (u UTM) Query() string {
	var pairs []string
	for i, field := range u.fields() {
		if *field != "" {
			pairs = append(pairs, "utm_"+utmNames[i]+"="+escapeValue(*field))
		}
	}
	return strings.Join(pairs, "&")
}

// cutBefore splits text before the first of the separators, which stays at the start of the second part.
func cutBefore(text, separators string) (before, from string) {
	if i := strings.IndexAny(text, separators); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// WithQuery adds a query to a URL, before its fragment. The URL loses its own parameters of the same names. All its
// other bytes stay as they are.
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
	pairs := slices.DeleteFunc(strings.Split(old, "&"), func(pair string) bool { return replaced[nameOf(pair)] })
	kept := strings.Join(pairs, "&")
	if kept != "" && !strings.HasSuffix(kept, "&") {
		kept += "&"
	}
	return base + "?" + kept + escape(query, "#") + fragment
}

// ErrClimbs refuses a forwarded path that could lead out of the destination's own path.
var ErrClimbs = errors.New(`has a segment that is ".."`)

// emptySegments matches the empty and "." segments at the start of a forwarded path. They could make the resulting path
// begin with two slashes, which the destination's own code may take for another host.
var emptySegments = regexp.MustCompile(`^((\.|%2[eE])?/)+`)

// WithPath appends a path, as a visitor sent it, to the path of an http or https URL.
func WithPath(location, path string) (string, error) {
	if climbs(path) {
		return "", ErrClimbs
	}
	path = emptySegments.ReplaceAllString(path, "")
	if path == "" {
		return location, nil
	}
	base, tail := cutBefore(location, "?#")
	return strings.TrimSuffix(base, "/") + "/" + escape(path, `\?#`) + tail, nil
}

// climbs reports whether any server might read a ".." segment in a path. The most lenient server unescapes the path
// several times, takes backslashes for slashes, and drops blanks and whatever follows a semicolon in a segment. A path
// that is still escaped after several rounds is taken to climb.
func climbs(path string) bool {
	const mostEscapings = 4
	for range mostEscapings {
		plain := unescape(path)
		if plain == path {
			segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
			return slices.ContainsFunc(segments, func(segment string) bool {
				segment, _ = cutBefore(segment, ";?#")
				return strings.Join(strings.FieldsFunc(segment, func(r rune) bool { return r <= ' ' }), "") == ".."
			})
		}
		path = plain
	}
	return true
}

// AppendUnescaped appends a path with its percent escapes decoded. Unlike url.PathUnescape, it allocates nothing. A bad
// escape stays as it is. No key holds "%", so such a path finds no link.
func AppendUnescaped(to, path []byte) []byte {
	for i := 0; i < len(path); i++ {
		if path[i] == '%' && i+2 < len(path) {
			if decoded, err := hex.AppendDecode(to, path[i+1:i+3]); err == nil {
				to = decoded
				i += 2
				continue
			}
		}
		to = append(to, path[i])
	}
	return to
}
