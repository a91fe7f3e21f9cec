package link_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

func TestURLsAreKeptAndSentAsTyped(t *testing.T) {
	longest := "https://example.com/" + strings.Repeat("a", link.MaxURLBytes-20)
	for _, c := range []struct{ typed, stored, location string }{
		{typed: "HTTP://Example.COM:80/a/../b//c?%zz"},
		{typed: "https://user:pass@a_b.example/x\\y"},
		{typed: "http://[::1]:8080"},
		{typed: longest},
		{typed: "\u00a0 example.com:8080/x\r\n", stored: "https://example.com:8080/x"},
		{typed: "www.example.com?next=http://example.org", stored: "https://www.example.com?next=http://example.org"},
		{typed: "https://example.com/a b?é#ü", location: "https://example.com/a%20b?%C3%A9#%C3%BC"},
		{typed: "https://ü:p@w@BÜCHER.example.:443/%41", location: "https://%C3%BC:p@w@xn--bcher-kva.example.:443/%41"},
		{typed: "faß.example", stored: "https://faß.example", location: "https://xn--fa-hia.example"},
	} {
		if c.stored == "" {
			c.stored = c.typed
		}
		if c.location == "" {
			c.location = c.stored
		}
		got, err := link.ParseURL(c.typed)
		testkit.Must(t, err)
		testkit.Equal(t, "stored URL", got.URL, c.stored)
		testkit.Equal(t, "Location", link.Location(got.URL), c.location)
	}
}

func TestBadURLsAreRefusedWithTheCause(t *testing.T) {
	for typed, cause := range map[string]string{
		" ": "empty", "pricing": "must start with", "//example.com": "must start with", "/a.b": "must start with",
		"localhost:3000": "must start with", "sales@example.com": "must start with", "see example.com": "must start with",
		"javascript:alert(1)": `"javascript"`, "ftp://example.com": `"ftp"`, "data:text/html,x": `"data"`,
		"https:example.com": `needs "//"`, "http:/example.com": `needs "//"`, "https://": "no host", "https:///example.com": "no host",
		`https://good.example\@evil.example/`: "backslash", "https://exa mple.com": "invalid host", "http://example.com:99999": "port",
		"https://example.com/\r\nSet-Cookie: a=b": "U+000D", "https://example.com/\x7f": "U+007F", "https://example.com/\u009bx": "U+009B",
		"https://example.com/\xff": "UTF-8", "https://example.com/" + strings.Repeat("a", link.MaxURLBytes-19): "16385 bytes",
	} {
		_, err := link.ParseURL(typed)
		wantCause(t, typed, err, cause)
	}
}

// platformCase is a case of the web platform tests, in either of their files.
type platformCase struct {
	Input    string  `json:"input"`
	Failure  bool    `json:"failure"`
	Href     string  `json:"href"`
	Hostname string  `json:"hostname"`
	Output   *string `json:"output"`
}

func platformCases(t *testing.T, file string) []platformCase {
	t.Helper()
	var entries []json.RawMessage
	testkit.Must(t, json.Unmarshal(testkit.Corpus(t, file), &entries))
	var cases []platformCase
	for _, entry := range entries {
		if entry[0] == '{' { // The other entries are comments.
			var c platformCase
			testkit.Must(t, json.Unmarshal(entry, &c))
			cases = append(cases, c)
		}
	}
	return cases
}

func TestValidationAgreesWithTheWebPlatformTests(t *testing.T) {
	absolute := regexp.MustCompile(`(?i)^https?://`)
	ambiguousHost := regexp.MustCompile(`(?i)^https?://(/|[^/?#]*\\)`)
	var checked, stricter, known int
	for _, c := range platformCases(t, "data/urltestdata.json") {
		// Our rules trim first, which turns a few invalid cases into valid ones.
		if !absolute.MatchString(c.Input) || c.Input != strings.TrimSpace(c.Input) {
			continue
		}
		checked++
		got, err := link.ParseURL(c.Input)
		switch {
		case c.Failure || strings.ContainsFunc(c.Input, unicode.IsControl) || ambiguousHost.MatchString(c.Input):
			if !c.Failure {
				stricter++
			}
			if err == nil {
				t.Errorf("%q was accepted", c.Input)
			}
		case err != nil && strings.Contains(c.Hostname, "xn--"):
			known++
		case err != nil:
			t.Errorf("%q was refused: %v", c.Input, err)
		default:
			testkit.Equal(t, "stored URL", got.URL, c.Input)
			testkit.Equal(t, "host of "+c.Input, got.Host, strings.TrimSuffix(c.Hostname, "."))
			typed, err := whatwg.Parse(c.Input)
			testkit.Must(t, err)
			sent, err := whatwg.Parse(link.Location(got.URL))
			testkit.Must(t, err)
			testkit.Equal(t, "where a browser goes for "+c.Input, sent.Href(false), typed.Href(false))
		}
	}
	t.Logf("%d cases; we are stricter on purpose on %d", checked, stricter)
	testkit.Equal(t, "cases checked", checked, 352)
	testkit.Equal(t, "malformed xn-- labels that browsers take and we refuse", known, 7)
}

func TestHostsAgreeWithTheWebPlatformTests(t *testing.T) {
	// Browsers take these and we refuse them: malformed xn-- labels, and
	// characters that the IDNA tables of Unicode 15 still forbid.
	known := regexp.MustCompile(`^xn--|[\x{338}\x{180e}\x{206b}\x{4c0}\x{2f868}\x{2183}]`)
	refused := 0
	for _, c := range platformCases(t, "data/toascii.json") {
		got, err := link.ParseURL("https://" + c.Input + "/x")
		switch {
		case c.Output == nil && err == nil:
			t.Errorf("host %+q was accepted as %q", c.Input, got.Host)
		case c.Output == nil:
		case err != nil && known.MatchString(c.Input):
			refused++
		case err != nil:
			t.Errorf("host %+q was refused: %v", c.Input, err)
		default:
			testkit.Equal(t, "Location for "+c.Input, strings.ToLower(link.Location(got.URL)), "https://"+*c.Output+"/x")
		}
	}
	testkit.Equal(t, "known refusals", refused, 18)
}
