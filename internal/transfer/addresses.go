package transfer

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"shortring/internal/link"
)

const (
	// rootKey stands for a domain's root in a column of keys.
	rootKey = "/"
	// dubRootKey is the same in Dub's API.
	dubRootKey = "_root"
)

// roundedNumber is what a spreadsheet makes of a key such as 123456789012 or 12e3.
var roundedNumber = regexp.MustCompile(`^\d(?:[.,]\d+)?E\+\d{2,3}$`)

// disagreement finds a column that only has the name of a key or a domain, such as a campaign's keyword. Taking it would break printed links.
func (r *row) disagreement(chosen chosenColumns) error {
	short, key, domain := r.cells[shortField], r.cells[keyField], r.cells[domainField]
	if key == "" && domain == "" || r.product == shortring || isNothing(short) {
		return nil
	}
	doubt := func(f field) error {
		if _, isChosen := chosen[f]; isChosen {
			return nil
		}
		return &Ambiguity{
			Line: r.line, Cause: fmt.Sprintf("the %s %.60q is not that of the short link %.100q", f, r.cells[f], short),
			Flag: "column", Example: f.String() + "= (or short_url=)",
		}
	}
	host, path := splitAddress(short)
	// A shortener may live in a folder.
	if key != "" && path != rootKey && !strings.HasSuffix(short, "/"+key) && !strings.HasSuffix("/"+path, "/"+parseKey(key)) {
		if _, inKey := splitAddress(key); inKey != path {
			if err := doubt(keyField); err != nil {
				return err
			}
		}
	}
	if domain != "" && host != "" && domain != host && sameHost(domain) != sameHost(host) && !isNothing(domain) {
		return doubt(domainField)
	}
	return nil
}

// atAddresses gives a link the host and key of each address that its row has. The clicks go to the last.
func (o Outcome) atAddresses(r *row) []Outcome {
	var host, key string
	if !isNothing(r.cells[shortField]) {
		host, key = splitAddress(r.cells[shortField])
	}
	// People put whole short links in a column such as "short", with or without a scheme.
	if typed := r.cells[keyField]; strings.Contains(typed, "://") ||
		r.product == unknown && host == "" && r.cells[domainField] == "" && strings.Contains(typed, "/") && looksLikeURL.MatchString(typed) {
		host, key = splitAddress(typed)
	} else if typed != "" && (typed != dubRootKey || key != rootKey) {
		if key = parseKey(typed); r.product != shortring && roundedNumber.MatchString(key) {
			o.reject(fmt.Sprintf("key %q is a number that a spreadsheet has rewritten; take the key from the original file", key))
		}
	}
	if _, query, _ := strings.Cut(r.cells[shortField], "?"); key == rootKey && query != "" {
		key = "?" + query // so that the rejects file does not name the root
		o.reject("the short link has a query and no path, and a key is a path")
	}
	o.Link.Domain, o.Link.Key = cmp.Or(r.cells[domainField], host), key
	all := []Outcome{o}
	if isTooLongList(customField, r.cells[customField]) {
		return all // it has been rejected for that
	}
	for _, custom := range strings.FieldsFunc(r.cells[customField], func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;|", r) }) {
		if isNothing(custom) {
			continue
		}
		host, o.Link.Key = splitAddress(custom)
		o.Link.Domain = cmp.Or(host, all[0].Link.Domain)
		last := &all[len(all)-1]
		if last.Link.Key == "" || last.Link.Key == o.Link.Key && last.Link.Domain == o.Link.Domain {
			*last = o
			continue
		}
		last.Link.Clicks = 0
		all = append(all, o)
	}
	for i := range all {
		one := &all[i]
		if one.Root = one.Link.Key == rootKey; one.Root {
			one.Link.Key = ""
		} else if one.Link.LongURL == "" && one.Link.State != string(link.Deleted) && one.Link.State != string(link.Erased) {
			one.reject("the row has no destination URL")
		}
	}
	return all
}

// splitAddress reads a short link, which may lack its scheme, or its host too.
func splitAddress(typed string) (host, key string) {
	_, rest, hasScheme := strings.Cut(typed, "://")
	if !hasScheme {
		rest = typed
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i]
	}
	host, path, hasPath := strings.Cut(rest, "/")
	switch {
	case typed == "":
		return "", ""
	case !hasScheme && !hasPath && !strings.Contains(host, "."):
		return "", parseKey(rest)
	}
	return host, parseKey(path)
}

// parseKey can always unescape, since no key holds "%".
func parseKey(typed string) string {
	if plain, err := url.PathUnescape(typed); err == nil && utf8.ValidString(plain) {
		typed = plain
	}
	return cmp.Or(norm.NFC.String(strings.TrimSpace(strings.Trim(typed, "/"))), rootKey)
}
