package transfer

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

// For any file, every row must get one outcome, in order and with valid UTF-8, and the rejects file must be valid CSV.
func FuzzImport(f *testing.F) {
	for _, seed := range []string{
		"url;key\r\n~a;k\r\n~b;k\r\n", "Links\n\nLink,Custom Link,Destination URL,Date created\nb.ly/1,b.ly/k,~a,14.3.2025\n",
		"~a,b\n~c", "\xff\xfeu\x00r\x00l\x00",
		"key,domain,long_url,state,tags,options\nk,,~a,active,\"a, \"\"b,c\"\"\",{}\n", "url,title\n~a,\"one\n~b,two",
		`{"Short":"k","Long":"~{{.}}","LastEdit":""}`, `{"key":"k","state":"erased"}`, "INSERT INTO url VALUES ('k','~a',0xff,'','',1);",
	} {
		f.Add(withURLs(seed))
	}
	f.Fuzz(func(t *testing.T, file string) {
		outcomes, summary, err := importInto(t, branded, file, Options{TimeZone: time.UTC})
		if err != nil {
			testkit.Equal(t, "outcomes of a file that was refused", len(outcomes), 0)
			return
		}
		testkit.Equal(t, "outcomes", summary.Created+summary.Updated+summary.Unchanged+summary.Rejected, len(outcomes))
		var written strings.Builder
		rejects := NewRejects(&written)
		line := 1
		for _, o := range outcomes {
			text := o.Link.Key + " " + o.Link.LongURL + " " + o.Link.Title
			if o.Line < line || (o.Outcome == api.ImportRejected) != (o.Reason != "") || !utf8.ValidString(text) {
				t.Fatalf("after line %d came %+v", line, o)
			}
			line = o.Line
			testkit.Must(t, rejects.Write(o))
		}
		testkit.Must(t, rejects.Flush())
		rows, err := csv.NewReader(strings.NewReader(written.String())).ReadAll()
		testkit.Must(t, err)
		testkit.Equal(t, "rows of rejects", max(len(rows)-1, 0), summary.Rejected)
	})
}

// Any cells that encoding/csv writes must be read back unchanged.
func FuzzDelimited(f *testing.F) {
	f.Add("a", "b,\"c\"\nd", " e", uint8(0))
	f.Add("", `"`, ";", uint8(1))
	f.Fuzz(func(t *testing.T, a, b, c string, choice uint8) {
		cells := []string{a, b, c}
		separator := separators[1+int(choice)%(len(separators)-1)]
		all := a + b + c
		if strings.Contains(all, "\r") || strings.Count(all, "\n") >= maxRowLines || len(all) > maxRowBytes/4 {
			t.Skip()
		}
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.Comma = rune(separator)
		testkit.Must(t, writer.WriteAll([][]string{cells}))
		if got, err := delimited(strings.NewReader(text.String()), separator, 0)(); err != nil || !slices.Equal(got.cells, cells) {
			t.Fatalf("%q was read as %+v, %v", text.String(), got, err)
		}
	})
}

// No text may make the SQL reader panic. The same text, quoted as a title, must be read back unchanged.
func FuzzDump(f *testing.F) {
	f.Add("It's ),( a \\ title; -- /* \"")
	f.Add("CREATE TABLE IF NOT EXISTS d.`u` (keyword varchar(9), url text, KEY a (b)); # c\nREPLACE INTO u VALUES (_binary 'k',0x41),(NULL,-1);")
	f.Fuzz(func(t *testing.T, text string) {
		var titles []string
		read := &reading{each: func(r *row) error {
			titles = append(titles, r.cells[titleField])
			return nil
		}}
		_ = read.readDump(bufio.NewReader(strings.NewReader(text)))
		if !utf8.ValidString(text) || len(text) > maxRowBytes/2 {
			return
		}
		titles = nil
		dump := "INSERT INTO t (keyword,url,title) VALUES ('k','u','" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "');"
		if err := read.readDump(bufio.NewReader(strings.NewReader(dump))); err != nil || !slices.Equal(titles, []string{text}) {
			t.Fatalf("got %q, %v", titles, err)
		}
	})
}

// No text may make the JSON reader panic. An array that is accepted must give one row for each item.
func FuzzJSON(f *testing.F) {
	f.Add("[{\"url\":\"a\",\"tags\":[{\"name\":\"t\"},[1]]},\n7]")
	f.Add(`{"shortUrls":{"data":[{"longUrl":"a","meta":{"maxVisits":1}}],"pagination":{"totalItems":2}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		rows := 0
		err := (&reading{each: func(r *row) error {
			rows++
			if r.line < 1 || r.line > strings.Count(text, "\n")+1 {
				t.Fatalf("a row is on line %d", r.line)
			}
			return nil
		}}).readJSON(strings.NewReader(text), []byte(text))
		var items []json.RawMessage
		if err == nil && json.Unmarshal([]byte(text), &items) == nil && items != nil {
			testkit.Equal(t, "rows", rows, len(items))
		}
	})
}

// A time that was parsed and written to a rejects file must parse to the same time again.
func FuzzTime(f *testing.F) {
	for _, seed := range []string{
		"Fri, Mar 14th 2025 at 9:26:53.5 p.m. GMT+1 (CET)", "03/04/25", "45730,5", "1741944413123", "２０２５年3月14日",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		at, err := new(timeParser).parse(occurrence{1, typed}, false, false)
		if err != nil || at.IsZero() || at.Year() < 0 || at.Year() > 9999 {
			return
		}
		if again, err := new(timeParser).parse(occurrence{1, TimeCell(at)}, false, true); err != nil || !again.Equal(at) {
			t.Fatalf("%v was read again as %v, %v", at, again, err)
		}
	})
}

// No cell of a CSV export may be a formula, whichever separator a spreadsheet splits at. Importing the export must give
// the same link back.
func FuzzCSVRoundTrip(f *testing.F) {
	for _, text := range []string{"=1+1", "+a", "-", "@b", "'=1", "'", "''a", `a, "b"`, "a;=1+1", "NULL", "e\u0301", `["a"]`} {
		f.Add("-k", text, text)
	}
	f.Fuzz(func(t *testing.T, typedKey, typedTitle, typedTag string) {
		key, keyErr := link.ParseKeyOn(typedKey, "")
		title, titleErr := link.ParseTitle(typedTitle)
		tags, tagsErr := link.ParseTags([]string{typedTag, "last"})
		if keyErr != nil || titleErr != nil || tagsErr != nil {
			t.Skip()
		}
		want := Outcome{
			Link:    api.LinkData{Key: key, LongURL: "https://example.com/?a;=1", Title: title, Tags: tags, State: "active"},
			Outcome: api.ImportCreated,
		}
		var file strings.Builder
		_, err := Export(t.Context(), &acceptingStore{links: []api.LinkData{want.Link}}, &file, CSV, api.ExportQuery{})
		testkit.Must(t, err)
		testkit.Equal(t, file.String(), formatOutcomes(t, mustImport(t, file.String(), Options{})), formatOutcomes(t, []Outcome{want}))
		quoted := false
		atStart := true
		for _, r := range file.String() {
			if atStart && strings.ContainsRune("=+-@", r) {
				t.Fatalf("a cell is a formula: %s", file.String())
			}
			quoted = quoted != (r == '"')
			atStart = !quoted && strings.ContainsRune(",;\t\n", r) || atStart && quoted && r == '"'
		}
	})
}
