package transfer

import (
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

func TestNotesSurviveAnExport(t *testing.T) {
	all := []string{
		"one\n\n\ttwo, \"three\"; four", "=1+1", "'quoted", "- a list\n- of two", "NULL", "cafe\u0301",
		strings.Repeat("\"\n", link.MaxNotesBytes/2-1) + "x", "a" + strings.Repeat("\n", link.MaxNotesBytes-2) + "z", "the last",
	}
	source := &acceptingStore{}
	for i, notes := range all {
		source.links = append(source.links, api.LinkData{
			Key: strings.Repeat("k", i+1), LongURL: "https://example.com/", State: "active", Notes: notes,
			Owner: "someone", CreatedAt: time.Unix(1, 0),
		})
	}
	for _, format := range []Format{CSV, JSONLines} {
		var file strings.Builder
		_, err := Export(t.Context(), source, &file, format, api.ExportQuery{})
		testkit.Must(t, err)
		outcomes := mustImport(t, file.String(), Options{})
		testkit.Equal(t, "links", len(outcomes), len(all))
		for i := range min(len(all), len(outcomes)) {
			testkit.Equal(t, "notes in "+string(format), outcomes[i].Link.Notes, all[i])
		}
	}
}

func TestColumnsOfNotes(t *testing.T) {
	const url = "https://example.com/"
	for _, c := range []struct {
		file         string
		columns      map[string]string
		title, notes string
	}{
		{file: "url,Notes\n" + url + ",\"one\r\ntwo\"", notes: "one\ntwo"},
		{file: "url,description\n" + url + ",a", title: "a"},
		{file: "url,title,description\n" + url + ",a,b", title: "a", notes: "b"},
		{file: "url,description,title,comments\n" + url + ",a,b,c", title: "b", notes: "c"},
		{file: "url,Bemerkung\n" + url + ",NULL"},
		{file: "url,notes\n" + url + ",a", columns: map[string]string{"notes": ""}},
		{file: "url,notes,why\n" + url + ",a,b c", columns: map[string]string{"notes": "why"}, notes: "b c"},
		{file: "url,notes\n" + url + ",a\x1b[0m\tb", notes: "a[0m\tb"},
		{file: "url,notes\n" + url + "," + strings.Repeat("€", link.MaxNotesBytes), notes: strings.Repeat("€", link.MaxNotesBytes/3)},
		{file: `[{"url": "` + url + `", "comments": "one\ntwo"}]`, notes: "one\ntwo"},
	} {
		got := mustImport(t, c.file, Options{Columns: c.columns})[0].Link
		testkit.Equal(t, "the title and notes of "+c.file[:25], [2]string{got.Title, got.Notes}, [2]string{c.title, c.notes})
	}
}

// A file that was imported while notes were not read must find the same links.
func TestReadingNotesChangesNoRowID(t *testing.T) {
	const file = "url,notes\nhttps://example.com/,for Ann\nhttps://example.com/,for Bob\nhttps://example.com/,1\nhttps://example.com/,2\n"
	read := mustImport(t, file, Options{})
	unread := mustImport(t, file, Options{Columns: map[string]string{"notes": ""}})
	ids := map[string]bool{}
	for i := range read {
		testkit.Equal(t, "the row_id of "+read[i].Link.Notes, read[i].Link.RowID, unread[i].Link.RowID)
		ids[read[i].Link.RowID] = true
	}
	testkit.Equal(t, "different ids", len(ids), 4)
}
