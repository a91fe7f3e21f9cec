package link_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

func TestWithQuery(t *testing.T) {
	for _, c := range [][3]string{
		{"/p?id=1#top", "utm_source=mail", "/p?id=1&utm_source=mail#top"},
		{"", "a", "?a"},
		{"/?", "a=%2f+b&a=&c[]=|", "/?a=%2f+b&a=&c[]=|"},
		{"/#/route?a=1", "a=2", "/?a=2#/route?a=1"},
		{"/?a=1&print&ab=%2F&a=2&A=3", "a=9", "/?print&ab=%2F&A=3&a=9"},
		{"/?a+b=1&%63=2&%=3", "a%20b&c&%", "/?a%20b&c&%"},
		{"/?x=1&&y=2&", "z&&w", "/?x=1&&y=2&z&&w"},
		{"/?x", "q=é #\r\n", "/?x&q=%C3%A9%20%23%0D%0A"},
		{"/?x=1&#f", "", "/?x=1&#f"},
	} {
		testkit.Equal(t, c[0]+" with "+c[1], link.WithQuery("https://example.com"+c[0], c[1]), "https://example.com"+c[2])
	}
}

// The WHATWG parser, which browsers agree on, decides where each result leads.
func TestAForwardedPathStaysUnderItsDestination(t *testing.T) {
	pieces := []string{
		"/", "/", "/", ".", ".", "..", `\`, "%2e", "%2E", "%2f", "%5c", "%252e", "%", "2e", "?", "#", ";", "@", ":", "\t", "\n", " ", "\x00", "a", "é", "。", "other.example", "https:",
	}
	random, passed := rand.New(rand.NewPCG(8, 8)), 0
	for _, end := range []string{"", "/", ":8443", "?a=/b", "/docs", "/docs/?v=2#top", "/a/b/..", `/a\`, "/a%2", "#/x"} {
		destination := "https://example.com" + end
		base, err := whatwg.Parse(destination)
		testkit.Must(t, err)
		under := strings.TrimSuffix(base.Pathname(), "/") + "/"
		for range 2000 {
			var path string
			for range 1 + random.IntN(7) {
				path += pieces[random.IntN(len(pieces))]
			}
			location, err := link.WithPath(destination, path)
			if err != nil {
				continue
			}
			passed++
			got, err := whatwg.Parse(location)
			if err != nil || got.Host() != base.Host() || got.Username() != "" || got.Search() != base.Search() || got.Hash() != base.Hash() ||
				!strings.HasPrefix(got.Pathname()+"/", under) || strings.HasPrefix(got.Pathname(), "//") || link.Location(location) != location {
				t.Fatalf("%q under %s gives %q, which is %v (%v)", path, destination, location, got, err)
			}
		}
	}
	testkit.Equal(t, "most paths are forwarded", passed > 15_000, true)
}

func TestSchemesThatAreNeverAllowed(t *testing.T) {
	for _, typed := range []string{"javascript", " JavaScript:", "DATA", "file://", "fİle", "java\tscript", "java%73cript", "view-source", ""} {
		if scheme, err := link.ParseScheme(typed); err == nil {
			t.Errorf("%q was allowed as %q", typed, scheme)
		}
	}
	allowed := []string{"mailto", "skype", "ftp", "javascript", "data", "file"}
	for _, typed := range []string{
		"javascript:alert(1)", " JaVaScRiPt://example.com/%0a1", "java\nscript:1", "\x01javascript:1", "data:text/html,a", "FILE:///a", "fİle:///a",
		"maİlto:a@example.com", "s\u212aype:a", "mailto:", "mailto", "mailto:a\r\nb", "tel:1", "ftp:///a", `ftp://a.example\@b.example`,
	} {
		if got, err := link.ParseURLOf(typed, allowed); err == nil {
			t.Errorf("%q was taken as %+v", typed, got)
		}
	}
}

func TestHostsOfOtherSchemes(t *testing.T) {
	for url, host := range map[string]string{
		"mailto:a@example.com": "", "app://open/a.b": "", "app://": "", "APP://u@Bücher.example:1/": "xn--bcher-kva.example",
		"ftp:files.example/a": "files.example", "ftp://files": "files", "ftp://files.example/" + strings.Repeat("é", 8000): "files.example",
	} {
		got, err := link.ParseURLOf(url, []string{"mailto", "app", "ftp"})
		testkit.Must(t, err)
		testkit.Equal(t, "at a create and at a visit", [2]string{got.Host, link.HostOf(link.Location(url))}, [2]string{host, host})
	}
}
