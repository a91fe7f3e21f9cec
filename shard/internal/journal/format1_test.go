package journal

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"shortring/internal/testkit"
	"shortring/shard/internal/powercut"
)

// format1Log returns a file that bbolt wrote. It is of the group g1, in term 7 with a vote for n1. It has the entries
// 11 to 40, and its last checkpoint is at 20. Each entry's commands repeat a text such as "entry 21.".
func format1Log(tb testing.TB) []byte {
	tb.Helper()
	packed, err := os.ReadFile("testdata/format-1.db.gz")
	testkit.Must(tb, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	testkit.Must(tb, err)
	content, err := io.ReadAll(reader)
	testkit.Must(tb, err)
	return content
}

// putFormat1 durably makes content the file of format 1 in a new directory.
func putFormat1(tb testing.TB, files vfs.FS, dir string, content []byte) {
	tb.Helper()
	testkit.Must(tb, files.MkdirAll(dir, 0o750))
	file, err := files.Create(filepath.Join(dir, format1File), vfs.WriteCategoryUnspecified)
	testkit.Must(tb, err)
	_, err = file.Write(slices.Clone(content))
	testkit.Must(tb, errors.Join(err, file.Sync(), file.Close()))
	for _, path := range []string{dir, filepath.Dir(dir)} {
		opened, err := files.OpenDir(path)
		testkit.Must(tb, err)
		testkit.Must(tb, errors.Join(opened.Sync(), opened.Close()))
	}
}

// wantFormat1Content opens the log, and wants all that format1Log has after an index, but for the damaged entries.
func wantFormat1Content(t *testing.T, files vfs.FS, dir string, readOnly bool, after uint64, damaged ...uint64) {
	t.Helper()
	log, err := Open(files, dir, readOnly)
	testkit.Must(t, err)
	state := log.State()
	testkit.Equal(t, "the state", fmt.Sprint(state.Group, state.Index, state.oldest().Index, state.Whole), "g120 10 true")
	term, termErr := log.store.GetUint64([]byte(termKey))
	voteTerm, voteTermErr := log.store.GetUint64([]byte(voteTermKey))
	vote, voteErr := log.store.Get([]byte(voteKey))
	testkit.Must(t, errors.Join(termErr, voteTermErr, voteErr))
	testkit.Equal(t, "the term and the vote", fmt.Sprintf("%d %d %s", term, voteTerm, vote), "7 7 n1")
	tail, err := log.ReadTail("n1")
	testkit.Must(t, err)
	testkit.Equal(t, "the last entry", tail.Last, 40)
	testkit.Equal(t, "the damaged entries", fmt.Sprint(tail.Damaged), fmt.Sprint(damaged))
	count := len(damaged)
	testkit.Must(t, log.Entries(after, func(index uint64, commands []byte) error {
		count++
		testkit.Equal(t, fmt.Sprint("what else entry ", index, " has"), strings.ReplaceAll(string(commands), fmt.Sprint("entry ", index, "."), ""), "")
		return nil
	}))
	testkit.Equal(t, "entries", count, int(40-after))
	testkit.Must(t, log.Close())
}

func namesIn(t *testing.T, files vfs.FS, dir string) string {
	t.Helper()
	names, err := files.List(dir)
	testkit.Must(t, err)
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestFormat1IsReadWithoutAChangeAndThenMigrated(t *testing.T) {
	files := vfs.NewMem()
	putFormat1(t, files, "/log", format1Log(t))
	wantFormat1Content(t, files, "/log", true, 20)
	testkit.Equal(t, "the files after reading", namesIn(t, files, "/log"), format1File)
	for range 2 {
		wantFormat1Content(t, files, "/log", false, 10)
		testkit.Equal(t, "the files", namesIn(t, files, "/log"), "last manifest-1 manifest-2 segment-00000001")
	}
}

func TestDamagedEntriesOfFormat1StayDamaged(t *testing.T) {
	content := bytes.ReplaceAll(format1Log(t), []byte("entry 25."), []byte("entry 52."))
	content = bytes.ReplaceAll(content, []byte("entry 40."), []byte("entry 04."))
	files := vfs.NewMem()
	putFormat1(t, files, "/log", content)
	wantFormat1Content(t, files, "/log", true, 20, 25, 40)
	wantFormat1Content(t, files, "/log", false, 10, 25, 40)
}

func TestFormat1MigratesThroughPowerCuts(t *testing.T) {
	content := format1Log(t)
	random := rand.New(rand.NewPCG(1, 2))
	dir := testkit.Dir(t)
	logDir := filepath.Join(dir, "log")
	for nth := 1; ; nth++ {
		opsLeft := 0
		on, err := powercut.New(dir, func(powercut.Op) bool {
			opsLeft--
			return opsLeft == 0
		})
		testkit.Must(t, err)
		putFormat1(t, on.Pebble(), logDir, content)
		opsLeft = nth
		log, err := Open(on.Pebble(), logDir, false)
		if err == nil {
			_ = log.Close() // The cut may come here too.
		}
		if on.On() {
			testkit.Must(t, err)
			return
		}
		for range 5 {
			after, err := on.Restart(random)
			testkit.Must(t, err)
			wantFormat1Content(t, after.Pebble(), logDir, true, 20)
			wantFormat1Content(t, after.Pebble(), logDir, false, 10)
			testkit.Equal(t, "the old file is left", strings.Contains(namesIn(t, after.Pebble(), logDir), format1File), false)
		}
	}
}

func TestMigrationThatRunsOutOfRoomGivesItBack(t *testing.T) {
	files := vfs.NewMem()
	putFormat1(t, files, "/log", format1Log(t))
	full := errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWriteAt && op.Offset > 0 {
			return syscall.ENOSPC
		}
		return nil
	}))
	_, err := Open(full, "/log", false)
	wantError(t, "the migration", err, syscall.ENOSPC)
	testkit.Equal(t, "the files", namesIn(t, files, "/log"), "last manifest-1 manifest-2 "+format1File)
	wantFormat1Content(t, full, "/log", true, 20)
	wantFormat1Content(t, files, "/log", false, 10)
}

func TestFormat1WithDamagedPagesIsRefusedAndSalvaged(t *testing.T) {
	const pageBytes, overflowAt = 4096, 12
	content := format1Log(t)
	for at := 2 * pageBytes; at < len(content); at += pageBytes {
		content[at+overflowAt+3] |= 4
	}
	dir := filepath.Join(testkit.Dir(t), "log")
	putFormat1(t, vfs.Default, dir, content)
	testkit.Equal(t, "it is refused", Verify(vfs.Default, dir) != nil, true)
	testkit.Must(t, Salvage(dir, dir+".salvaged"))
	log, err := Open(vfs.Default, dir+".salvaged", false)
	testkit.Must(t, err)
	tail, err := log.ReadTail("n1")
	testkit.Must(t, errors.Join(err, log.Close()))
	testkit.Equal(t, "the group", log.State().Group, "g1")
	testkit.Equal(t, "the last entry", tail.Last, 40)
	testkit.Equal(t, "entry 30, which spans pages, is lost", slices.Contains(tail.Damaged, 30), true)
}

// Reading must end without a panic, whichever byte is damaged. The seeds cover the start of each page that is in use.
func FuzzFormat1(f *testing.F) {
	intact := format1Log(f)
	for page := 0; page < len(intact); page += 4096 {
		for at := page; at < page+48 && intact[page+8] != 0; at += 3 {
			f.Add(uint(at), byte(1<<(at%7)))
		}
	}
	f.Fuzz(func(t *testing.T, at uint, flip byte) {
		content := slices.Clone(intact)
		content[at%uint(len(content))] ^= flip
		files := vfs.NewMem()
		putFormat1(t, files, "/log", content)
		if Verify(files, "/log") != nil {
			return
		}
		log, err := Open(files, "/log", false)
		testkit.Must(t, err)
		testkit.Must(t, log.Close())
	})
}
