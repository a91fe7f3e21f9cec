package fsstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/testkit"
	"shortring/ring"
)

func scanned(t *testing.T, rows *RowReader, keys RowRange, backwards bool) string {
	t.Helper()
	var found []string
	testkit.Must(t, rows.Scan(keys, backwards, func(row Row) bool {
		found = append(found, row.Key+"="+string(row.Value))
		return true
	}))
	return fmt.Sprint(found)
}

func allRows(t *testing.T, s *Store) string {
	t.Helper()
	rows, err := s.ReadRows()
	testkit.Must(t, err)
	defer rows.Close()
	return scanned(t, rows, RowRange{}, false)
}

func TestRowsAreReadInOrderAndNeverMeetOtherKeys(t *testing.T) {
	s, err := openWithoutPacker(t, testkit.Dir(t))
	testkit.Must(t, err)
	defer func() { testkit.Must(t, s.Close()) }()
	testkit.Must(t, s.PutPacked("b", []byte("record")))
	testkit.Must(t, s.WriteRows([]Row{{"c", []byte("3")}, {"a", []byte("1")}, {"b", []byte("2")}}))
	rows, err := s.ReadRows()
	testkit.Must(t, err)
	defer rows.Close()
	testkit.Must(t, errors.Join(s.WriteRows([]Row{{Key: "a"}, {"d", []byte("4")}}), s.DeleteRows(RowRange{From: "b", To: "c"})))
	testkit.Equal(t, "the rows now", allRows(t, s), "[c=3 d=4]")

	// The earlier reader sees none of that.
	testkit.Equal(t, "a range", scanned(t, rows, RowRange{From: "a", To: "c"}, false), "[a=1 b=2]")
	testkit.Equal(t, "backwards", scanned(t, rows, RowRange{From: "b"}, true), "[c=3 b=2]")
	testkit.Equal(t, "an empty range", scanned(t, rows, RowRange{From: "c", To: "a"}, false), "[]")
	for key, want := range map[string]string{"b": "2", "": "", "d": ""} {
		value, err := rows.Get(key)
		testkit.Must(t, err)
		testkit.Equal(t, "the row "+key, string(value), want)
	}

	var keys []string
	for _, prefix := range []byte{'b', ring.Other} {
		testkit.Must(t, s.Walk(prefix, func(key string, _ []byte, err error) error {
			keys = append(keys, key)
			return err
		}))
	}
	surveyed, _, err := s.Survey(packCursor)
	testkit.Must(t, err)
	testkit.Equal(t, "the keys of a walk and of a survey", fmt.Sprint(keys, surveyed), "[b] [b]")
}

// A compaction may write a row's old value to a table that is later than the one with the row's removal.
func TestRebuildKeepsRowsAndBringsNoRemovedRowBack(t *testing.T) {
	dir := testkit.Dir(t)
	s, err := openWithoutPacker(t, dir)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(s.WriteRows([]Row{{"edited", []byte("old")}, {"removed", []byte("old")}}), s.Sync()))
	testkit.Must(t, s.WriteRows([]Row{{"kept", []byte("old")}}))
	testkit.Must(t, s.PurgeRows(t.Context(), []RowRange{{From: "a", To: "z"}}))
	testkit.Must(t, s.Close())
	compacted, err := filepath.Glob(filepath.Join(dir, packDir, "*.sst"))
	testkit.Must(t, err)
	testkit.Equal(t, "tables after the compaction", len(compacted), 1)
	content, err := os.ReadFile(compacted[0])
	testkit.Must(t, err)

	s, err = openWithoutPacker(t, dir)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(s.WriteRows([]Row{{"edited", []byte("new")}, {Key: "removed"}}), s.Close()))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, packDir, "000999.sst"), content, 0o600))

	old, fresh := filepath.Join(dir, packDir), filepath.Join(dir, "fresh")
	_, err = RebuildPack(t.Context(), dir, fresh, RebuildOptions{Keep: func(string) bool { return false }, Logger: testkit.Logger(t)})
	testkit.Must(t, errors.Join(err, os.RemoveAll(old), os.Rename(fresh, old)))
	s, err = openWithoutPacker(t, dir)
	testkit.Must(t, err)
	testkit.Equal(t, "the rows", allRows(t, s), "[edited=new kept=old]")
	testkit.Must(t, s.Close())
}
