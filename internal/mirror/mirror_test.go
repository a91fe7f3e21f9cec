package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/format"
	"shortring/internal/table"
	"shortring/internal/testkit"
)

// people has rows that can also be found by their values.
var people = table.Declare(table.Table{
	ID: 0xe1, Name: "people", Format: format.Tables, Mirrored: true,
	Validate: func(table.Row) error { return nil },
	Terms:    func(row table.Row) []string { return []string{string(row.Value)} },
})

// step returns the update to a revision from the one before it. Each write has the form "key=value".
func step(revision uint64, writes ...string) Update {
	update := Update{From: Version{Revision: revision - 1}, To: Version{Revision: revision}}
	for _, write := range writes {
		key, value, _ := strings.Cut(write, "=")
		update.Rows = append(update.Rows, table.Row{Key: people.Key(key), Value: []byte(value)})
	}
	return update
}

func full(to Version, writes ...string) Update {
	return Update{Full: true, To: to, Rows: step(1, writes...).Rows}
}

// describe returns a snapshot's revision and its rows.
func describe(s *Snapshot) string {
	text := fmt.Sprint(s.Version.Revision, ":")
	for row := range s.Rows(people.Key()) {
		text += fmt.Sprintf(" %s=%s", row.Key[1:], row.Value)
	}
	return text
}

func mustApply(t *testing.T, c *Copy, updates ...Update) {
	t.Helper()
	for _, update := range updates {
		testkit.Equal(t, fmt.Sprint("the update to ", update.To, " is applied"), c.Apply(update), true)
	}
}

// savedCopy returns a copy that has had some updates, and the path of its file.
func savedCopy(t *testing.T, updates ...Update) (c *Copy, path string) {
	t.Helper()
	path = filepath.Join(testkit.Dir(t), "mirror")
	c = OpenCopy(path, testkit.Logger(t))
	mustApply(t, c, updates...)
	return c, path
}

func reopened(path string) string {
	return describe(OpenCopy(path, slog.New(slog.DiscardHandler)).Current())
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	return content
}

func TestSnapshotFindsRowsAndNeverChanges(t *testing.T) {
	var c Copy
	mustApply(t, &c, step(1, "a1=ann", "a2=bob", "b1=cy"))
	before := c.Current()
	// The first two rows swap their names.
	mustApply(t, &c, step(2, "a1=bob", "a2=ann", "b1=", "absent="))
	after := c.Current()

	testkit.Equal(t, "the earlier snapshot", describe(before), "1: a1=ann a2=bob b1=cy")
	testkit.Equal(t, "its count", before.Count(people), 3)
	testkit.Equal(t, "the later snapshot", describe(after), "2: a1=bob a2=ann")
	testkit.Equal(t, "its count", after.Count(people), 2)
	testkit.Equal(t, "a removed row", string(after.Get(people.Key("b1")).Value), "")
	for name, want := range map[string][2]string{"ann": {"a1", "a2"}, "bob": {"a2", "a1"}, "cy": {"b1", ""}} {
		for i, snapshot := range []*Snapshot{before, after} {
			row, found := snapshot.Find(people, name)
			testkit.Equal(t, name+" is found", found, want[i] != "")
			testkit.Equal(t, "the key of "+name, strings.TrimPrefix(row.Key, people.Key()), want[i])
		}
	}
	count := 0
	for range before.Rows(people.Key("a")) {
		count++
	}
	testkit.Equal(t, "rows that have a start", count, 2)
}

func TestCopyTakesOnlyAnUpdateThatLeadsOnFromItsVersion(t *testing.T) {
	for name, c := range map[string]struct {
		update Update
		want   string
	}{
		"the next step":                  {step(3, "b=new"), "3: a=old b=new"},
		"a step after a gap":             {step(4, "b=new"), "2: a=old"},
		"a step that it has had":         {step(2, "b=new"), "2: a=old"},
		"no update":                      {Update{}, "2: a=old"},
		"all rows, of a later revision":  {full(Version{Revision: 9}, "b=new"), "9: b=new"},
		"all rows, of an older revision": {full(Version{Revision: 1}, "b=new"), "2: a=old"},
		"all rows, of a later epoch":     {full(Version{Epoch: 1, Revision: 1}, "b=new"), "1: b=new"},
		"all rows, with another stamp":   {full(Version{Revision: 2, Stamp: 1}, "b=new"), "2: b=new"},
	} {
		held, path := savedCopy(t, step(1), step(2, "a=old"))
		testkit.Equal(t, name+" is applied", held.Apply(c.update), c.want != "2: a=old")
		testkit.Equal(t, "after "+name, describe(held.Current()), c.want)
		testkit.Equal(t, "the file after "+name, reopened(path), c.want)
	}
}

func TestFileGrowsByEachUpdateAndIsRewrittenBeforeItGrowsLarge(t *testing.T) {
	c, path := savedCopy(t, step(1, "a=first"))
	mustApply(t, c, step(2, "a=second"))
	c = OpenCopy(path, testkit.Logger(t))
	mustApply(t, c, step(3, "a=third"))
	testkit.Equal(t, "the file was only appended to", bytes.Contains(read(t, path), []byte("first")), true)
	testkit.Equal(t, "the saved copy", reopened(path), "3: a=third")

	for revision := range uint64(20) {
		mustApply(t, c, step(4+revision, "large="+strings.Repeat("x", minRewriteBytes/4)))
	}
	testkit.Equal(t, "the file stays small", len(read(t, path)) < 2*minRewriteBytes, true)
	testkit.Equal(t, "the saved copy is the latest", reopened(path) == describe(c.Current()), true)
}

// The frames before the damage would bring back a row that a later one removes.
func TestFileWithAnyFlippedBitOrCutIsRefused(t *testing.T) {
	_, path := savedCopy(t, step(1, "a=revoked", "b=kept"), step(2, "a="), step(3, "c=added"))
	intact := read(t, path)
	wantRefused := func(harm string, at int, content []byte) {
		t.Helper()
		testkit.Must(t, os.WriteFile(path, content, 0o600))
		if _, err := (&file{path: path}).load(); !errors.Is(err, errDamaged) {
			t.Fatalf("%s at byte %d of %d: %v", harm, at, len(intact), err)
		}
	}
	for at := range intact {
		wantRefused("cut", at, intact[:at])
		for bit := range 8 {
			flipped := bytes.Clone(intact)
			flipped[at] ^= 1 << bit
			wantRefused("flipped", at, flipped)
		}
	}

	c := OpenCopy(path, testkit.Logger(t))
	testkit.Equal(t, "a copy whose file is damaged", describe(c.Current()), "0:")
	mustApply(t, c, full(Version{Revision: 3}, "b=kept"))
	testkit.Equal(t, "the file after the next fetch", reopened(path), "3: b=kept")
}

func TestErasureLeavesNoTraceInTheFile(t *testing.T) {
	c, path := savedCopy(t, step(1, "a=secret", "b=public"), step(2, "a="))
	testkit.Equal(t, "a removal leaves a trace", bytes.Contains(read(t, path), []byte("secret")), true)
	erasure := step(3)
	erasure.Erases = true
	mustApply(t, c, erasure)
	testkit.Equal(t, "an erasure leaves a trace", bytes.Contains(read(t, path), []byte("secret")), false)
	testkit.Equal(t, "the saved copy", reopened(path), "3: b=public")
}

func TestFailedSaveRemovesTheFile(t *testing.T) {
	c, path := savedCopy(t, step(1, "a=revoked", "b=kept"))
	// A directory stands where the file is written before it is renamed.
	obstacle := filepath.Join(filepath.Dir(path), ".mirror.new")
	testkit.Must(t, os.Mkdir(obstacle, 0o700))
	mustApply(t, c, full(Version{Revision: 2}, "b=kept"))
	testkit.Equal(t, "the copy in memory", describe(c.Current()), "2: b=kept")
	testkit.Equal(t, "the copy after a restart", reopened(path), "0:")

	testkit.Must(t, os.Remove(obstacle))
	mustApply(t, c, step(3, "c=added"))
	testkit.Equal(t, "the saved copy once saving works again", reopened(path), "3: b=kept c=added")
}

func TestUpdateWithARowOfNoMirroredTableIsRefused(t *testing.T) {
	for key, want := range map[string]error{"\xefkey": format.ErrTooNew, VersionKey: table.ErrMalformed, "": table.ErrMalformed} {
		encoded, err := Update{Rows: []table.Row{{Key: key, Value: []byte("value")}}}.Encode()
		testkit.Must(t, err)
		if _, err := DecodeUpdate(encoded); !errors.Is(err, want) {
			t.Errorf("the row %q: %v, want %v", key, err, want)
		}
	}
}
