package link

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	whatwg "github.com/nlnwa/whatwg-url/url"
)

func TestFill(t *testing.T) {
	const origin = "https://example.com"
	for _, c := range []struct{ template, visit, want string }{
		{"/{path}", "a/b%20c/", "/a/b%20c/"},
		{"/{path}", "a%2Fb/%C3%A9é/100%/%2525", "/a%2Fb/%C3%A9%C3%A9/100%25/%2525"},
		{"/{path}", `//example.org/\x`, "/example.org/%5Cx"},
		{"/{2}/x/{1}.html", "a//b/c", "/b/x/a.html"},
		{"/{9}", "1/2/3/4/5/6/7/8/9/10", "/9"},
		{"/issue/{1}", "", "/issue/"},
		{"/{2}/{1}", "example.org", "/example.org"},
		{"//{1}", "a", "//a"},
		{"/{1}", "a%3Fb%23c%0D%0Ad", "/a%3Fb%23c%0D%0Ad"},
		{"/{1}/{2}", "%7B2%7D/{query}?x", "/%7B2%7D/%7Bquery%7D"},
		{"/{0}{10}{Path}{}{{1}}", "a", "/{0}{10}{Path}{}{a}"},
		{"?q={path}&x=1", "a+b/c%20d&x=2", "?q=a%2Bb%2Fc%20d%26x%3D2&x=1"},
		{"/?q={path}", "../a", "/?q=..%2Fa"},
		{"/?q={query}", "?a+b&c=%26", "/?q=a%20b%26c%3D%26"},
		{"/?{query}", "?a=%2f&b=c+d#é", "/?a=%2f&b=c+d%23%C3%A9"},
		{"/?{query}#top", "", "/#top"},
		{"/?a=1&{query}&b=", "", "/?a=1&b="},
		{"/{query}", "?a/b", "/a%2Fb"},
		{"/#/users/{path}?q={1}", "a&b/c", "/#/users/a%26b/c?q=a%26b"},
	} {
		path, query, _ := strings.Cut(c.visit, "?")
		if got, err := Fill(origin+c.template, path, query); got != origin+c.want || err != nil {
			t.Errorf("%s with %q: got %q and %v, want %s", c.template, c.visit, got, err, c.want)
		}
	}
}

func TestFillRefusesToClimb(t *testing.T) {
	for _, c := range [][2]string{
		{"{path}", "a/../.."}, {"{1}", "%2e%2E"}, {"{1}", "%252e%252e"}, {"{1}", "x%2F.."}, {"{1}", `..\x`}, {"{1}", "..;x"},
		{".{query}", "?."}, {".{1}.", ""}, {"%2{1}", "e."}, {"{query}{query}", "?."},
	} {
		path, query, _ := strings.Cut(c[1], "?")
		if got, err := Fill("https://example.com/docs/"+c[0], path, query); !errors.Is(err, ErrClimbs) {
			t.Errorf("%s with %q: got %q and %v", c[0], c[1], got, err)
		}
	}
}

func TestFillIsBounded(t *testing.T) {
	half := strings.Repeat("a", MaxFilledBytes/2)
	for _, template := range []string{"https://example.com/{1}#{path}", "https://example.com/?{query}&{query}"} {
		if _, err := Fill(template, half, half); err != nil {
			t.Errorf("%s at the limit: %v", template, err)
		}
		if _, err := Fill(template, half+"a", half+"a"); !errors.Is(err, ErrOverfilled) {
			t.Errorf("%s over the limit: %v", template, err)
		}
	}
}

func TestCheckTemplate(t *testing.T) {
	for template, want := range map[string]string{
		"https://example.com/{1}": "", "https://example.com?{query}": "", "https://example.com#{1}": "",
		"https://{x}.example.com/../": "", "tel:1": "", "": "",
		"https://{1}.example.com/": "choose the host", "https://example.com{path}": "choose the host",
		"https://{query}@example.com/": "choose the host", "mailto:{1}@example.com": "http or https",
		"https://example.com/{1}/../a": `".."`,
	} {
		if err := CheckTemplate(template); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", template, err, want)
		}
	}
}

// checkFilled compares, as a browser reads them, a template that is filled by a visitor and one filled with plain
// letters. It reports whether the template was valid and the visit was redirected.
func checkFilled(t *testing.T, template, path, query string) bool {
	t.Helper()
	destination, err := ParseURL(template)
	if err != nil || CheckTemplate(destination.URL) != nil {
		return false
	}
	template = Location(destination.URL)
	filled, err := Fill(template, path, query)
	if err != nil {
		return false
	}
	want, err := whatwg.Parse(anyPlaceholder.ReplaceAllString(template, "MARK"))
	if err != nil {
		t.Fatalf("%q does not parse: %v", template, err)
	}
	got, err := whatwg.Parse(filled)
	if err != nil {
		t.Fatalf("%q does not parse: %v", filled, err)
	}
	fixed, _, _ := strings.Cut(want.Pathname(), "MARK")
	fixed = strings.TrimRight(fixed[:strings.LastIndexByte(fixed, '/')+1], "/")
	fault := ""
	switch {
	case got.Scheme() != want.Scheme(), got.Host() != want.Host(), got.Username() != want.Username(), got.Password() != want.Password():
		fault = "has another origin"
	case strings.ContainsFunc(filled, needsEscape):
		fault = "cannot be a header"
	case !strings.HasPrefix(got.Pathname(), fixed):
		fault = "has left the path"
	case strings.Count(filled, "#") != strings.Count(template, "#"):
		fault = "has another fragment"
	case !strings.Contains(template, QueryPlaceholder) && strings.Count(got.Search(), "&") != strings.Count(want.Search(), "&"):
		fault = "has other parameters"
	}
	if fault != "" {
		t.Fatalf("%q with the path %q and the query %q gives %q, which %s", template, path, query, filled, fault)
	}
	return true
}

func TestNoVisitorChangesTheOrigin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(pieces []string) (text string) {
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	origins := []string{"https://example.com", "http://u:p@example.com:81", "https://bücher.example/docs/", "https://", "http://[::1]"}
	own := strings.Fields(`{path} {1} {2} {query} / / ? # & = . %2 % a @ : \ {`)
	hostile := append(strings.Fields(`/ // \ . .. %2e %2F %5c %252e e @ : ? # & = ; %0d%0a %00 example.org {1} é 。 %`), "\r\n", "\t", " ", "\xff")
	checked := 0
	for range 20_000 {
		if checkFilled(t, origins[random.IntN(len(origins))]+some(own), some(hostile), some(hostile)) {
			checked++
		}
	}
	if checked < 5000 {
		t.Errorf("only %d cases were redirected", checked)
	}
}

func FuzzFill(f *testing.F) {
	f.Add("https://example.com/a/.{1}/{path}?q={2}&{query}#{path}", "x/@example.org/%2e", "a=b#c")
	f.Add("https://example.com{path}", ".example.org", "")
	f.Fuzz(func(t *testing.T, template, path, query string) { checkFilled(t, template, path, query) })
}
