package transfer

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"shortring/internal/testkit"
)

// brief formats each outcome as "LINE DOMAIN/KEY PATH TITLE", or as "LINE REASON" if it was rejected.
func brief(outcomes []Outcome) string {
	var lines []string
	for _, o := range outcomes {
		path := strings.TrimPrefix(o.Link.LongURL, "https://example.com/")
		what := fmt.Sprintf("%s/%s %s %s", o.Link.Domain, o.Link.Key, path, o.Link.Title)
		lines = append(lines, strings.TrimSpace(fmt.Sprint(o.Line, " ", cmp.Or(o.Reason, what))))
	}
	return strings.Join(lines, "\n")
}

// withURLs expands each "~" in a test file to the beginning of a URL.
func withURLs(file string) string {
	return strings.ReplaceAll(file, "~", "https://example.com/")
}

func TestFilesThatPeopleWrite(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		file, want string
		options    Options
	}{
		"a list whose URLs have commas": {file: "~a,b\n~c\n", want: "1 / a,b\n2 / c"},
		"a known name inside a list":    {file: "~a\nurl\n~b\n", want: "1 / a\n2 / url\n3 / b"},
		"one named column":              {file: "URL\n~a,b\n~c;d\n", want: "2 / a,b\n3 / c;d"},
		"a title that is a known name":  {file: "Links\nURL,Notes\n~a,for print\n", want: "3 / a"},
		"that title above one column":   {file: "Links\nURL\n~a\n", want: "3 / a"},
		"a separator after each row":    {file: "url;\n~a;\n", want: "2 / a"},
		"an index with no name":         {file: ",url\n0,~a\n", want: "2 / a"},
		"Excel's separator line":        {file: "sep=;\nurl;key\n~a;k\n", want: "3 /k a"},
		"joined files":                  {file: "key,url\nk,~a\nkey,url\nl,~b\n", want: "2 /k a\n4 /l b"},
		"SQL in a cell":                 {file: "title,url\nCREATE TABLE t (a guide),~a\n", want: "2 / a CREATE TABLE t (a guide)"},
		"a line break in a cell":        {file: "url,title\n~a,\"one\ntwo\"\n~b,\n", want: "2 / a one two\n4 / b"},
		"a stray quote": {
			file: "url,title\n~a,\"one\n~b,\"two\"\n",
			want: "2 the row has a quote that is not closed\n3 / b two",
		},
		"no short link yet": {file: "short link,url\nN/A,~a\n", want: "2 / a"},
		"short links as keys": {
			file: "short,url\ngo.example.org/k,~a\nv2.notes,~b\n",
			want: "2 go.example.org/k a\n3 /v2.notes b",
		},
		"columns by name": {
			file:    "A,B\nk,~a\n",
			options: Options{Columns: map[string]string{"url": "b", "key": "A"}},
			want:    "2 /k a",
		},
		"columns by number": {
			file:    "k,~a\n",
			options: Options{Columns: map[string]string{"url": "2", "key": "1"}},
			want:    "1 /k a",
		},
		"a column left out": {
			file:    "url,status\n~a,done\n",
			options: Options{Columns: map[string]string{"state": ""}},
			want:    "2 / a",
		},
		"Bitly's selected links": {
			file: "Bitlink,Custom Bitlink,Long URL\nbit.ly/1x,\"bit.ly/k, bit.ly/l\",~a\n",
			want: "2 /1x a\n2 /k a\n2 /l a",
		},
		"Rebrandly's script": {
			file:    "id,createdAt,shortUrl,destination\n1,,rb.gy/k,~a\n",
			options: Options{AssumePublic: true},
			want:    "2 /k a",
		},
		"YOURLS's bare table":      {file: "NULL,~a,NULL,2020-01-02 03:04:05,192.0.2.1,7\n", want: "1 /NULL a"},
		"pages of an API":          {file: `{"data":[{"url":"~a"}]}` + "\n" + `{"data":[{"url":"~b"}]}`, want: "1 / a\n2 / b"},
		"joined files that differ": {file: "key,url\nk,~a\nURL,Title,Key\n~b,two,l\n", want: "2 /k a\n4 /l b two"},
		"a shortener in a folder":  {file: "short url,key,url\nold.example/s/k,k,~a\n", want: "2 /k a"},
		"a keyword that is no key": {
			file:    "short url,keyword,url\nold.example/k,shoes,~a\n",
			options: Options{Columns: map[string]string{"key": ""}},
			want:    "2 /k a",
		},
		"new keys for old links": {
			file:    "short url,keyword,url\nold.example/k,shoes,~a\n",
			options: Options{Columns: map[string]string{"key": "keyword"}},
			want:    "2 /shoes a",
		},
		"the root in Dub's API": {file: `[{"key":"_root","shortLink":"https://dub.sh","url":"~a","password":null}]`, want: "1 / a"},
		"a query for a key": {
			file: "short url,url\nhttps://old.example/?id=3,~a\n",
			want: "2 the short link has a query and no path, and a key is a path",
		},
		"a key that Excel rewrote": {
			file: "key,url\n1.23457E+11,~a\n12e3,~b\n",
			want: "2 key \"1.23457E+11\" is a number that a spreadsheet has rewritten; take the key from the original file\n3 /12e3 b",
		},
		"never, with a short year": {
			file: "url,expires\n~a,12/31/99\n~b,12/31/35\n",
			want: "2 expires_at \"12/31/99\" would be in 1999; write a year in full, or leave the cell empty for no expiry\n3 / b",
		},
		"an error among pages": {
			file: `{"data":[{"url":"~a"}]}{"error":"Slow down."}`,
			want: "1 / a\n1 the row is an API's error, \"Slow down.\", so a page of links may be missing",
		},
		"a key twice in a page": {
			file: `{"data":[{"key":"k","url":"~a"},{"key":"k","url":"~b"}]}`,
			want: "1 /k a\n1 key \"k\" is also that of an earlier link on this line",
		},
		"a bad line of JSON": {
			file: `{"url":"~a"}` + "\n7\n" + `{"url":"~b"}`,
			want: "1 / a\n2 the row is not a JSON object: it is another kind of value\n3 / b",
		},
		"a key twice": {
			file: "key,url\nk,~a\nk,~b\nk,~a\n",
			want: "2 /k a\n3 key \"k\" is also on line 2, which came first\n4 /k a",
		},
		"a comma that is not quoted": {
			file: "url,key\n~a,b,k\n",
			want: "2 the row has 3 cells where the table has 2; put quotes around a cell that holds the separator",
		},
		"one host goes to the default domain": {file: "short url,url\nold.example/k,~a\n", want: "2 /k a"},
		"one host that is ours":               {file: "short url,url\nGO.example.org/k,~a\n", want: "2 go.example.org/k a"},
		"no host, and a domain": {
			file:    "key,url\nk,~a\n,~b\n",
			options: Options{Domains: map[string]string{"": "go.example.org"}},
			want:    "2 go.example.org/k a\n3 go.example.org/ b",
		},
		"mapped hosts": {
			file:    "short url,url\na.example/k,~a\nb.example/k,~b\nours.example/l,~c\n",
			options: Options{Domains: map[string]string{"a.example": "default", "B.example": "go.example.org"}},
			want:    "2 /k a\n3 go.example.org/k b\n4 /l c",
		},
	} {
		outcomes, _, err := importInto(t, branded, withURLs(c.file), c.options)
		if got := brief(outcomes); err != nil || got != c.want {
			t.Errorf("%s: got %v\n%s\nwant\n%s", name, err, got, c.want)
		}
	}
}

func TestAmbiguityNamesLineCauseAndFlag(t *testing.T) {
	t.Parallel()
	mistyped := Options{Domains: map[string]string{"typo.example": "go.example.org"}}
	for _, c := range []struct {
		file        string
		options     Options
		line        int
		cause, flag string
	}{
		{"url,created\n~a,2025-01-01\n~b,03/04/2025\n", Options{}, 3, `"03/04/2025" may have the day or the month first`, "date-order"},
		{"url,created\n~a,13/01/2025\n~b,01/13/2025\n~c,03/04/2025\n", Options{}, 4, "lines 2 and 3 disagree", "date-order"},
		{"url,expires\n~a,2035-01-01 10:00\n", Options{}, 2, `"2035-01-01 10:00" does not say its offset`, "timezone"},
		{"url,created\n~a,45730.5\n", Options{}, 2, `"2025-03-14 12:00:00.000" does not say its offset`, "timezone"},
		{"url,created\n~a,2025-01-01 10:00 CST\n", Options{}, 2, "CST", "timezone"},
		{"short url,keyword,url\nold.example/k,shoes,~a\n", Options{}, 2, `key "shoes" is not that of the short link "old.example/k"`, "column"},
		{"short url,domain,url\ngo.example.org/k,example.com,~a\n", Options{}, 2, `domain "example.com" is not that of the short link`, "column"},
		{"short url,key,url\nold.example/k,K,~a\n", Options{}, 2, `key "K" is not that of the short link`, "column"},
		{`{"url":"~a","Slug":"k"}`, Options{Columns: map[string]string{"key": "slgu"}}, 0, `has a member "slgu"`, "column"},
		{"A,B\nk,~a\n", Options{}, 1, `column 1 ("A") looks like keys`, "column"},
		{"k,~a\n", Options{}, 1, "column 1 looks like keys", "column"},
		{"key,title\nk,t\n", Options{}, 1, `none of the columns "key", "title"`, "column"},
		{"target,destination\n~a,~b\n", Options{}, 1, "could both be the url", "column"},
		{"url,key\n~a,k\n", Options{Columns: map[string]string{"title": "Name"}}, 1, `there is no column "Name"`, "column"},
		{"short url,url\ngo.example.org/k,~a\nb.example/k,~b\n", Options{}, 3, `links on "b.example", which no domain`, "domain"},
		{"key,domain,long_url,state\nk,b.example,~a,active\n", Options{}, 2, `links on "b.example"`, "domain"},
		{"short url,url\nold.example/k,~a\n", mistyped, 2, `only short host is "old.example"`, "domain"},
		{"key,url\nk,~a\n", mistyped, 2, "names no short host", "domain"},
		{"url\n~a\n", mistyped, 0, "names no short host", "domain"},
	} {
		wantAmbiguity(t, withURLs(c.file), c.options, c.line, c.cause, c.flag)
	}
}

func TestUnreadableFilesStoreNothing(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		" \n":                    "the file is empty",
		"\x1f\x8b\x08":           "gzip",
		"\xd0\xcf\x11\xe0":       ".xls",
		"<!DOCTYPE html>\n<p>~a": "is a web page",
		`{"status":401,"detail":"No such API key."}`: `an API's error: "No such API key."`,
		"PK\x03\x04":             "no xlsx workbook",
		"[{\"url\":\"~a\"},\n{":  "the file ends in the middle of its JSON",
		"[{\"url\":\"~a\"},\n}]": "line 2: the JSON from here on is not valid",
		"INSERT INTO url (keyword,url) VALUES ('k','~a'),\n('l','~": "line 2: the file ends inside the quotes",
		"CREATE TABLE users (id int);":                              "no table of YOURLS's links",
		"url\n~a\n~" + strings.Repeat("a", maxRowBytes):             "line 3: a row is longer than 1 MiB",
	} {
		outcomes, _, err := importInto(t, branded, withURLs(file), Options{})
		if err == nil || !strings.Contains(err.Error(), want) || len(outcomes) > 0 {
			t.Errorf("%.60q: got %d outcomes and %v, want %q", file, len(outcomes), err, want)
		}
	}
}

func TestNotesSayWhatWasAssumed(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"url,created\n~a,03/04/2025\n~b,03/14/2025\n":                            `"03/04/2025" were read in the order mdy`,
		"url,Campaign\n~a,x\n":                                                   `not read: "Campaign"`,
		"Short link,Destination URL,Created at,Link ID,Ends\nd.sh/k,~a,,1,May\n": `not read: "Ends". `,
		",url\n0,~a\n": "not read: number 1",
		"url,expiration_at\n~a,2020-01-01\n~b,2999-01-01\n": "expiry has passed (1, on line 2)",
		"k,~a\nkey,url\nl,~b\n":                             "Line 1 has a URL, but is above the header on line 2",
		"shortCode,shortUrl,longUrl\nk,s.example/k,~a\n":    "lacks expiry, limits and rules",
		"url,key\n":                          "has no links",
		`{"total":51,"data":[{"url":"~a"}]}`: "there are 51 links, and holds 1",
	} {
		_, summary, err := importInto(t, branded, withURLs(file), Options{AssumePublic: true})
		if err != nil || !strings.Contains(strings.Join(summary.Notes, " "), want) {
			t.Errorf("%q: got %q and %v, want %q", file, summary.Notes, err, want)
		}
	}
}

func TestTimeSpellings(t *testing.T) {
	t.Parallel()
	berlin := zone(t, "Europe/Berlin")
	for typed, want := range map[string]string{
		"2025-03-14": "2025-03-13T23:00:00Z", "20250314": "2025-03-13T23:00:00Z", "Sept. 3rd, 2025": "2025-09-02T22:00:00Z",
		"2025-03-14T09:26:53+0000": "2025-03-14T09:26:53Z", "2025-03-14 09:26:53 +0000 UTC": "2025-03-14T09:26:53Z",
		"2025-03-14 09:26 -330": "2025-03-14T12:56:00Z", "2025-07-01 12:00 CEST": "2025-07-01T10:00:00Z", "1741944413": "2025-03-14T09:26:53Z",
		"3/14/25 12:05 AM": "2025-03-13T23:05:00Z", "14.3.2025 12:05 p.m.": "2025-03-14T11:05:00Z", "45730": "2025-03-13T23:00:00Z",
		"2025-02-30": "", "2025-03-14 25:00": "", "2025-03-14 10:00 +99:99": "", "2025-07-01 12:00 PST": "", "25-03-14": "", "soon": "",
	} {
		got := ""
		if at, err := (&timeParser{zone: berlin}).parse(occurrence{1, typed}, false, false); err == nil {
			got = at.Format(time.RFC3339)
		}
		testkit.Equal(t, typed, got, want)
	}
	file := withURLs("url,created,expires\n~a,03/04/2025,03/04/2035\n")
	for order, want := range map[DateOrder]string{
		DayFirst:   "2025-04-03T00:00:00Z 2035-04-03T23:59:59Z",
		MonthFirst: "2025-03-04T00:00:00Z 2035-03-04T23:59:59Z",
	} {
		got := mustImport(t, file, Options{DateOrder: order})[0].Link
		testkit.Equal(t, string(order), TimeCell(got.CreatedAt)+" "+TimeCell(got.ExpiresAt), want)
	}
}

func TestCountSpellings(t *testing.T) {
	t.Parallel()
	const refused = -1
	for typed, want := range map[string]int64{
		"1284": 1284, "1,284": 1284, "1.284": 1284, "1\u00a0284": 1284, "1'284": 1284, "1284.0": 1284, "1.284,00": 1284, "1.2E+3": 1200, "n/a": 0,
		"1.5": refused, "-1": refused, "NaN": refused, "1.2k": refused,
	} {
		got, err := parseCount(typed)
		if err != nil {
			got = refused
		}
		testkit.Equal(t, typed, got, want)
	}
}
