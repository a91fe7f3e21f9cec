package link

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The placeholders that stand for the whole path after a key, and for the whole query of a visit. The others, {1} to
// {9}, each stand for one segment of that path.
const (
	PathPlaceholder  = "{path}"
	QueryPlaceholder = "{query}"
)

// MaxFilledBytes limits the text that one visit puts into a template, in all its placeholders together.
const MaxFilledBytes = MaxURLBytes

// ErrOverfilled refuses a visit whose text would pass MaxFilledBytes.
var ErrOverfilled = fmt.Errorf("puts over %d bytes into the destination", MaxFilledBytes)

var (
	anyPlaceholder  = regexp.MustCompile(`\{(path|query|[1-9])\}`)
	pathPlaceholder = regexp.MustCompile(`\{(path|[1-9])\}`)
)

// HasPlaceholder reports whether text holds a placeholder. Any other braces are plain text.
func HasPlaceholder(text string) bool {
	return anyPlaceholder.MatchString(text)
}

// PlacesPath reports whether a template has a placeholder for the visitor's path, or for a segment of it.
func PlacesPath(template string) bool {
	return pathPlaceholder.MatchString(template)
}

// templateParts holds the parts of an http or https URL. Each but the origin begins with its separator, or is empty.
type templateParts struct {
	origin, path, query, fragment string
}

func splitTemplate(template string) (parts templateParts) {
	_, end := authority(template)
	parts.origin = template[:end]
	parts.path, parts.fragment = cutBefore(template[end:], "#")
	parts.path, parts.query = cutBefore(parts.path, "?")
	return parts
}

// CheckTemplate refuses a destination whose placeholders could not be filled safely.
func CheckTemplate(template string) error {
	if !HasPlaceholder(template) {
		return nil
	}
	if !Web(template) {
		return errors.New("has a placeholder, which only an http or https URL may have")
	}
	parts := splitTemplate(template)
	if found := anyPlaceholder.FindString(parts.origin); found != "" {
		return fmt.Errorf(`has %s before its path, where a visitor could choose the host; `+
			`a placeholder must come after the "/", "?" or "#" that ends the host`, found)
	}
	if climbs(parts.path) {
		return errors.New(`has both a placeholder and a ".." segment; write its path without that segment`)
	}
	return nil
}

// FixedStart returns the origin of an http or https template, and the part of its path that comes before the first
// placeholder. It reports false if the path has no placeholder.
func FixedStart(template string) (origin, path string, found bool) {
	parts := splitTemplate(template)
	at := anyPlaceholder.FindStringIndex(parts.path)
	if at == nil {
		return "", "", false
	}
	return parts.origin, parts.path[:at[0]], true
}

// Fill returns a template with its placeholders replaced. The template is in the form of a Location. The path is what
// follows the key and its slash, and the query is what follows the "?", both as the visitor sent them.
//
// The origin is copied and never searched for placeholders, so no visit can change it, even in a template that
// CheckTemplate would refuse.
func Fill(template, path, query string) (string, error) {
	if !Web(template) {
		return template, nil
	}
	parts := splitTemplate(template)
	f := filler{path: emptySegments.ReplaceAllString(path, ""), query: query}
	f.segments = firstSegments(f.path)
	filledPath, err := f.fillPath(parts.path)
	filled := parts.origin + filledPath + f.fillQuery(parts.query) + f.fill(parts.fragment, escapeValue, "/")
	if f.overfilled() {
		return "", ErrOverfilled
	}
	if err != nil {
		return "", err
	}
	return filled, nil
}

// firstSegments returns the segments of a path that have a placeholder of their own. Empty and "." segments do not
// count.
func firstSegments(path string) (segments [9]string) {
	count := 0
	for segment := range strings.SplitSeq(path, "/") {
		if count < len(segments) && segment != "" && unescape(segment) != "." {
			segments[count] = segment
			count++
		}
	}
	return segments
}

// filler fills the placeholders of one template with the text of one visit.
type filler struct {
	path, query string
	segments    [9]string
	// bytes counts the text that has been put in so far.
	bytes int
}

func (f *filler) overfilled() bool {
	return f.bytes > MaxFilledBytes
}

// fillPath fills a template's path. It looks for dot segments only afterwards, because one may be put together from the
// template's text and the visitor's.
func (f *filler) fillPath(template string) (string, error) {
	filled := f.fill(template, url.PathEscape, "/")
	if filled == template {
		return filled, nil
	}
	if climbs(filled) {
		return "", ErrClimbs
	}
	// Placeholders that stay empty must not make the path begin with two slashes.
	own := emptySegments.FindString(template[1:])
	return "/" + own + emptySegments.ReplaceAllString(filled[1:], ""), nil
}

// fillQuery fills a template's query. A {query} that stands alone between the separators becomes the visitor's
// parameters, and takes its separator with it if there are none. Any other placeholder becomes part of one parameter.
func (f *filler) fillQuery(template string) string {
	if template == "" {
		return ""
	}
	parameters := strings.Split(template[1:], "&")
	if f.query == "" {
		parameters = slices.DeleteFunc(parameters, func(parameter string) bool { return parameter == QueryPlaceholder })
	}
	if len(parameters) == 0 {
		return ""
	}
	for i, parameter := range parameters {
		if parameter == QueryPlaceholder && !f.overfilled() {
			parameters[i] = escape(f.query, "#")
			f.bytes += len(parameters[i])
		} else {
			parameters[i] = f.fill(parameter, escapeValue, "%2F")
		}
	}
	return "?" + strings.Join(parameters, "&")
}

// fill replaces the placeholders in one part of a template. The visitor's text is unescaped once and then escaped for
// that part, so nothing is escaped twice. slash is what joins the segments of {path} there.
func (f *filler) fill(template string, escapeText func(string) string, slash string) string {
	return anyPlaceholder.ReplaceAllStringFunc(template, func(placeholder string) (text string) {
		switch {
		case f.overfilled():
		case placeholder == QueryPlaceholder:
			text = escapeText(unescape(strings.ReplaceAll(f.query, "+", " ")))
		case placeholder == PathPlaceholder:
			segments := strings.Split(f.path, "/")
			for i, segment := range segments {
				segments[i] = escapeText(unescape(segment))
			}
			text = strings.Join(segments, slash)
		default:
			text = escapeText(unescape(f.segments[placeholder[1]-'1']))
		}
		f.bytes += len(text)
		return text
	})
}

func unescape(text string) string {
	return string(AppendUnescaped(nil, []byte(text)))
}

// escapeValue escapes text for a value in a query or a fragment. A space becomes %20, which every reader takes for one.
func escapeValue(text string) string {
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
}
