package wellknown

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
)

const (
	// DescriptionPath is where every domain has its OpenSearch description.
	DescriptionPath = wellKnown + "/shortring/opensearch.xml"
	// openPath takes what a person typed after the keyword. A browser escapes the slashes in that text, so it cannot
	// put the text straight after the base URL.
	openPath = wellKnown + "/shortring/open"
)

// description is the OpenSearch description. Its verbs take the base URL, the URL of openPath, and suggestionsElement.
const description = `<?xml version="1.0" encoding="UTF-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
<ShortName>go</ShortName>
<Description>Short links at %s</Description>
<InputEncoding>UTF-8</InputEncoding>
<Url type="text/html" method="get" template="%s?q={searchTerms}"/>
%s</OpenSearchDescription>
`

const suggestionsElement = `<Url type="application/x-suggestions+json" method="get" template="%s{searchTerms}"/>
`

// Search lets a browser use one domain as a search engine, whose search terms are a key.
type Search struct {
	// BaseURL is what the domain's short links begin with, and BasePath is its path.
	BaseURL, BasePath string
	// Suggestions is the URL that completes a key which is appended to it. It is empty if there is none.
	Suggestions string
}

// IsSearchPath reports whether Search serves a path, which is without its first slash.
func IsSearchPath(path []byte) bool {
	return string(path) == DescriptionPath || string(path) == openPath
}

// Serve answers a path for which IsSearchPath is true. No answer may be cached, since it may depend on the Host header.
func (s Search) Serve(ctx *fasthttp.RequestCtx, path []byte) {
	if string(path) == openPath {
		ctx.SetStatusCode(http.StatusFound)
		ctx.Response.Header.Set("Location", s.BasePath+visitOf(searchTerms(ctx)))
		ctx.Response.Header.Set("Cache-Control", "no-store")
		return
	}
	suggestions := ""
	if s.Suggestions != "" {
		suggestions = fmt.Sprintf(suggestionsElement, html.EscapeString(s.Suggestions))
	}
	base := html.EscapeString(s.BaseURL)
	reply.Bytes(ctx, http.StatusOK, "application/opensearchdescription+xml", fmt.Appendf(nil, description, base, base+"/"+openPath, suggestions))
}

// searchTerms returns the parameter q. It parses no other, so a query with very many costs no memory.
func searchTerms(ctx *fasthttp.RequestCtx) string {
	for parameter := range strings.SplitSeq(string(ctx.URI().QueryString()), "&") {
		if escaped, found := strings.CutPrefix(parameter, "q="); found {
			return string(link.AppendUnescaped(nil, []byte(strings.ReplaceAll(escaped, "+", " "))))
		}
	}
	return ""
}

// visitOf returns the path and the query that search terms stand for. The first space counts as a slash, so "bug 12"
// is /bug/12. Empty and dot segments are left out, so the result stays on this host and under the base path.
func visitOf(terms string) string {
	key, rest, _ := strings.Cut(strings.TrimSpace(terms), " ")
	query := ""
	// A question mark in the words after the key is part of those words.
	if strings.Contains(key, "?") {
		key, query, _ = strings.Cut(strings.TrimSpace(terms), "?")
		rest = ""
	}
	var segments []string
	for segment := range strings.SplitSeq(key+"/"+strings.TrimSpace(rest), "/") {
		if segment != "" && segment != "." && segment != ".." {
			segments = append(segments, url.PathEscape(segment))
		}
	}
	return link.WithQuery("/"+strings.Join(segments, "/"), query)
}
