package segments

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"

	"shortring/internal/testkit"
	"shortring/shard/internal/powercut"
)

const dir = "/log"

func open(tb testing.TB, files vfs.FS, dir string, mode Mode) *Store {
	tb.Helper()
	s, err := Open(files, dir, mode)
	testkit.Must(tb, err)
	return s
}

// entries returns the entries from first to last of a term. Each one's data names it.
func entries(first, last, term uint64) (made []*raft.Log) {
	for index := first; index <= last; index++ {
		text := fmt.Sprintf("<%d of term %d>", index, term)
		made = append(made, &raft.Log{Index: index, Term: term, Data: bytes.Repeat([]byte(text), 1+int(index*term%7)*10)})
	}
	return made
}

// content is what a log holds: the term of each index, or damaged, and one value.
type content struct {
	terms map[uint64]uint64
	value uint64
}

const damaged = math.MaxUint64

func contentOf(tb testing.TB, s *Store) content {
	tb.Helper()
	found := content{terms: map[uint64]uint64{}}
	found.value, _ = s.GetUint64([]byte("value"))
	first, firstErr := s.FirstIndex()
	last, lastErr := s.LastIndex()
	testkit.Must(tb, errors.Join(firstErr, lastErr))
	for index := max(1, first); index <= last; index++ {
		var entry raft.Log
		err := s.GetLog(index, &entry)
		switch {
		case errors.Is(err, ErrDamaged):
			found.terms[index] = damaged
		case err == nil:
			found.terms[index] = entry.Term
			testkit.Equal(tb, "an entry's data", string(entry.Data), string(entries(index, index, entry.Term)[0].Data))
		}
	}
	return found
}

func (c content) equal(other content) bool {
	return c.value == other.value && maps.Equal(c.terms, other.terms)
}

func (c content) with(added []*raft.Log) content {
	c.terms = maps.Clone(c.terms)
	for _, entry := range added {
		c.terms[entry.Index] = entry.Term
	}
	return c
}

func (c content) without(first, last uint64) content {
	c.terms = maps.Clone(c.terms)
	maps.DeleteFunc(c.terms, func(index, _ uint64) bool { return first <= index && index <= last })
	return c
}

// step makes one change to a store. It returns what a crash during the change may leave, the last of which is the
// change's full result.
type step func(s *Store, before content) (outcomes []content, err error)

func appends(first, last, term uint64) step {
	return func(s *Store, before content) (outcomes []content, err error) {
		added := entries(first, last, term)
		for count := range len(added) + 1 {
			outcomes = append(outcomes, before.with(added[:count]))
		}
		return outcomes, s.StoreLogs(added)
	}
}

func deletes(first, last uint64) step {
	return func(s *Store, before content) ([]content, error) {
		return []content{before, before.without(first, last)}, s.DeleteRange(first, last)
	}
}

func sets(value uint64) step {
	return func(s *Store, before content) ([]content, error) {
		return []content{before, {terms: before.terms, value: value}}, s.SetUint64([]byte("value"), value)
	}
}

func purges(s *Store, before content) ([]content, error) {
	return []content{before}, s.Purge()
}

// The script fills segments, cuts the log at both ends, repairs an entry and leaves a gap. After each cut the log is
// written to and cut once more, which would bring out anything that the first recovery had only hidden.
func TestPowerCutsAtEachOperationLoseNothingAndBringNothingBack(t *testing.T) {
	script := []step{
		sets(1), appends(3, 3, 1), appends(4, 9, 1), appends(10, 12, 1), appends(13, 20, 1), appends(21, 21, 1),
		sets(2), deletes(11, 21), appends(11, 12, 2), deletes(12, 12), appends(12, 16, 3), deletes(0, 5), purges,
		appends(8, 8, 4), appends(17, 19, 4), deletes(0, 17), purges, deletes(0, 30), appends(31, 33, 5), sets(3),
	}
	data := testkit.Dir(t)
	logDir := filepath.Join(data, "log")
	random := rand.New(rand.NewPCG(1, 2))
	opsLeft := 0
	run := func(on *powercut.Disk, from content, script []step) []content {
		outcomes := []content{from}
		s, err := Open(on.Pebble(), logDir, ReadWrite)
		if err == nil {
			s.segmentBytes = 4 << 10
			defer s.Close() //nolint:errcheck // the power may be off
		}
		for i := 0; i < len(script) && err == nil; i++ {
			outcomes, err = script[i](s, outcomes[0])
			if err == nil {
				outcomes = outcomes[len(outcomes)-1:]
			}
		}
		if on.On() {
			testkit.Must(t, err)
		}
		on.Cut()
		return outcomes
	}
	restart := func(on *powercut.Disk, allowed []content) (*powercut.Disk, content) {
		after, err := on.Restart(random)
		testkit.Must(t, err)
		found := contentOf(t, open(t, after.Pebble(), logDir, ReadOnly))
		if !slices.ContainsFunc(allowed, found.equal) {
			t.Fatalf("the log has %v, want one of %v", found, allowed)
		}
		return after, found
	}
	for nth, landed := 1, true; landed; nth++ {
		on, err := powercut.New(data, func(powercut.Op) bool {
			opsLeft--
			return opsLeft == 0
		})
		testkit.Must(t, err)
		opsLeft = nth
		allowed := run(on, content{terms: map[uint64]uint64{}}, script)
		landed = opsLeft == 0
		for range 8 {
			after, found := restart(on, allowed)
			next := slices.Max(append(slices.Collect(maps.Keys(found.terms)), 0)) + 1
			opsLeft = 1 + random.IntN(30)
			restart(after, run(after, found, []step{appends(next, next, 9)}))
		}
	}
}

func TestAnAppendTakesOneSyncAndSeldomGrowsTheFile(t *testing.T) {
	data := testkit.Dir(t)
	syncs := 0
	on, err := powercut.New(data, func(op powercut.Op) bool {
		if op.Kind != powercut.Write {
			syncs++
		}
		return false
	})
	testkit.Must(t, err)
	s := open(t, on.Pebble(), filepath.Join(data, "log"), ReadWrite)
	testkit.Must(t, s.StoreLogs(entries(1, 1, 1)))
	syncs = 0
	sizes := map[int64]bool{}
	for index := range uint64(1000) {
		testkit.Must(t, s.StoreLogs(entries(2+index, 2+index, 1)))
		info, err := s.segments[1].file.Stat()
		testkit.Must(t, err)
		sizes[info.Size()] = true
	}
	testkit.Equal(t, "operations other than writes", syncs, 1000)
	testkit.Equal(t, "sizes that the file had", len(sizes), 5)
}

// killedLog returns the files of a log whose process was killed after it had appended the entries 1 to 5.
func killedLog(tb testing.TB) *vfs.MemFS {
	tb.Helper()
	files := vfs.NewMem()
	s := open(tb, files, dir, ReadWrite)
	testkit.Must(tb, errors.Join(s.SetUint64([]byte("value"), 7), s.StoreLogs(entries(1, 3, 1)), s.StoreLogs(entries(4, 5, 1))))
	return files
}

func alter(tb testing.TB, files vfs.FS, name string, change func([]byte) []byte) {
	tb.Helper()
	reader := &Store{fs: files, dir: dir}
	stored, err := reader.readFile(name)
	testkit.Must(tb, err)
	file, err := files.Create(reader.path(name), vfs.WriteCategoryUnspecified)
	testkit.Must(tb, err)
	_, err = file.Write(change(stored))
	testkit.Must(tb, errors.Join(err, file.Close()))
}

func TestDamageToAnyByteCostsJustItsEntryAndShows(t *testing.T) {
	at := 0
	for _, hit := range entries(1, 5, 1) {
		for range dataAt + len(hit.Data) {
			files := killedLog(t)
			alter(t, files, "segment-00000001", func(stored []byte) []byte {
				stored[at] ^= 1 << (at % 8)
				return stored
			})
			want := content{terms: map[uint64]uint64{1: 1, 2: 1, 3: 1, 4: 1, 5: 1}, value: 7}
			want.terms[hit.Index] = damaged
			s := open(t, files, dir, ReadWrite)
			testkit.Equal(t, fmt.Sprint("the log with byte ", at, " changed"), fmt.Sprint(contentOf(t, s)), fmt.Sprint(want))
			testkit.Must(t, s.StoreLog(hit))
			want.terms[hit.Index] = 1
			testkit.Equal(t, "the repaired log", fmt.Sprint(contentOf(t, open(t, files, dir, ReadOnly))), fmt.Sprint(want))
			at++
		}
	}
}

func TestSyncedEntriesThatReadAsZerosAreDamaged(t *testing.T) {
	files := killedLog(t)
	alter(t, files, "segment-00000001", func(stored []byte) []byte { return make([]byte, len(stored)) })
	want := content{terms: map[uint64]uint64{1: damaged, 2: damaged, 3: damaged, 4: damaged, 5: damaged}, value: 7}
	testkit.Equal(t, "the log", fmt.Sprint(contentOf(t, open(t, files, dir, ReadWrite))), fmt.Sprint(want))
}

func TestALaterAppendProvesASyncWhenTheMarkIsLost(t *testing.T) {
	files := killedLog(t)
	testkit.Must(t, files.Remove(dir+"/"+markName))
	alter(t, files, "segment-00000001", func(stored []byte) []byte { return bytes.Replace(stored, []byte("<3 "), []byte("<# "), 1) })
	want := content{terms: map[uint64]uint64{1: 1, 2: 1, 3: damaged, 4: 1, 5: 1}, value: 7}
	testkit.Equal(t, "the log", fmt.Sprint(contentOf(t, open(t, files, dir, ReadWrite))), fmt.Sprint(want))
}

func TestEitherCopyOfTheManifestIsEnough(t *testing.T) {
	files := killedLog(t)
	want := contentOf(t, open(t, files, dir, ReadOnly))
	spoil := func(stored []byte) []byte { return bytes.Replace(stored, []byte(`"first":1`), []byte(`"first":2`), 1) }
	for _, name := range manifestNames {
		alter(t, files, name, spoil)
		testkit.Equal(t, "the log without "+name, fmt.Sprint(contentOf(t, open(t, files, dir, ReadWrite))), fmt.Sprint(want))
	}
	for _, name := range manifestNames {
		alter(t, files, name, spoil)
	}
	_, err := Open(files, dir, ReadWrite)
	testkit.Equal(t, "without both it is damaged", errors.Is(err, ErrDamaged), true)
}

func TestSegmentThatIsCutShortIsRefusedButCanBeSalvaged(t *testing.T) {
	files := killedLog(t)
	alter(t, files, "segment-00000001", func(stored []byte) []byte {
		before, _, _ := bytes.Cut(stored, []byte("<5 "))
		return before
	})
	_, err := Open(files, dir, ReadWrite)
	testkit.Equal(t, "the refusal", strings.Contains(fmt.Sprint(err), "cut short"), true)
	want := content{terms: map[uint64]uint64{1: 1, 2: 1, 3: 1, 4: 1, 5: damaged}, value: 7}
	testkit.Equal(t, "the log", fmt.Sprint(contentOf(t, open(t, files, dir, Salvage))), fmt.Sprint(want))
}

// A killed process leaves its last append in the kernel's cache. The next process takes it for stored.
func TestEntriesFoundAtAStartAreDurable(t *testing.T) {
	data := testkit.Dir(t)
	logDir := filepath.Join(data, "log")
	on, err := powercut.New(data, func(powercut.Op) bool { return false })
	testkit.Must(t, err)
	killed := open(t, on.Pebble(), logDir, ReadWrite)
	testkit.Must(t, killed.StoreLogs(entries(1, 1, 1)))
	held := killed.manifest.openSpan()
	_, err = killed.segments[1].file.WriteAt(appendRecord(nil, held.Tag, entries(2, 2, 1)[0], 0), held.Bytes)
	testkit.Must(t, err)
	open(t, on.Pebble(), logDir, ReadWrite)
	on.Cut()
	for seed := range uint64(10) {
		after, err := on.Restart(rand.New(rand.NewPCG(seed, 0)))
		testkit.Must(t, err)
		testkit.Equal(t, "the log", fmt.Sprint(contentOf(t, open(t, after.Pebble(), logDir, ReadOnly)).terms), "map[1:1 2:1]")
	}
}

// Whatever a segment's file holds, each entry is read as it was stored or as damaged.
func FuzzSegment(f *testing.F) {
	f.Add(uint(0), []byte{0})
	f.Add(uint(lengthAt), []byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint, junk []byte) {
		files := killedLog(t)
		alter(t, files, "segment-00000001", func(stored []byte) []byte {
			copy(stored[at%uint(len(stored)):], junk)
			return stored
		})
		testkit.Equal(t, "entries", len(contentOf(t, open(t, files, dir, ReadWrite)).terms), 5)
	})
}

func BenchmarkAppend(b *testing.B) {
	s := open(b, vfs.Default, b.TempDir(), ReadWrite)
	entry := &raft.Log{Term: 1, Data: make([]byte, 300)}
	for b.Loop() {
		entry.Index++
		testkit.Must(b, s.StoreLog(entry))
	}
	testkit.Must(b, s.Close())
}

func TestEntriesOfAMissingSegmentAreSalvagedAsDamaged(t *testing.T) {
	files := killedLog(t)
	testkit.Must(t, files.Remove(dir+"/segment-00000001"))
	_, err := Open(files, dir, ReadWrite)
	testkit.Equal(t, "the refusal", strings.Contains(fmt.Sprint(err), "missing"), true)
	want := content{terms: map[uint64]uint64{1: damaged, 2: damaged, 3: damaged, 4: damaged, 5: damaged}, value: 7}
	testkit.Equal(t, "the log", fmt.Sprint(contentOf(t, open(t, files, dir, Salvage))), fmt.Sprint(want))
}

// A migration that fails deletes all entries. The manifest on the disk may by then name a segment that the one in
// memory does not.
func TestLogOpensAfterAFailedAppendAndADeletion(t *testing.T) {
	for nth, failed := 1, true; failed; nth++ {
		files := vfs.NewMem()
		opsLeft := 0
		failing := errorfs.Wrap(files, errorfs.InjectorFunc(func(errorfs.Op) error {
			opsLeft--
			if opsLeft == 0 {
				return errorfs.ErrInjected
			}
			return nil
		}))
		s := open(t, failing, dir, ReadWrite)
		opsLeft = nth
		failed = s.StoreLogs(entries(1, 3, 1)) != nil
		opsLeft = 0
		testkit.Must(t, errors.Join(s.DeleteRange(0, math.MaxUint64), s.Close()))
		testkit.Equal(t, "entries", len(contentOf(t, open(t, files, dir, ReadWrite)).terms), 0)
	}
}

// writeThrough is a filesystem that stands for the kernel's cache. What is written through it also reaches disk.
type writeThrough struct {
	vfs.FS
	disk vfs.FS
}

func (w writeThrough) OpenReadWrite(name string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	cached, cacheErr := w.FS.OpenReadWrite(name, category)
	stored, diskErr := w.disk.OpenReadWrite(name, category)
	return writeThroughFile{File: cached, stored: stored}, errors.Join(cacheErr, diskErr)
}

type writeThroughFile struct {
	vfs.File
	stored vfs.File
}

func (f writeThroughFile) WriteAt(content []byte, at int64) (int, error) {
	_, diskErr := f.stored.WriteAt(slices.Clone(content), at)
	written, cacheErr := f.File.WriteAt(content, at)
	return written, errors.Join(diskErr, cacheErr)
}

// After a failed sync, Linux keeps the pages in its cache but takes them for written, so no later sync stores them.
func TestEntriesWhoseSyncFailedAreStoredByTheNextStart(t *testing.T) {
	files := writeThrough{FS: vfs.NewMem(), disk: vfs.NewMem()}
	testkit.Must(t, files.disk.MkdirAll(dir, 0o750))
	failed := open(t, files, dir, ReadWrite)
	testkit.Must(t, failed.StoreLogs(entries(1, 1, 1)))
	held := failed.manifest.openSpan()
	cached, err := files.FS.OpenReadWrite(failed.path(held.name()), vfs.WriteCategoryUnspecified)
	testkit.Must(t, err)
	_, err = cached.WriteAt(appendRecord(nil, held.Tag, entries(2, 2, 1)[0], 0), held.Bytes)
	testkit.Must(t, err)
	open(t, files, dir, ReadWrite)
	testkit.Equal(t, "the log on the disk", fmt.Sprint(contentOf(t, open(t, files.disk, dir, ReadOnly)).terms), "map[1:1 2:1]")
}
