package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"

	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

// dump describes a dump for a test to write. A record with revision 0 is written as a damaged record.
type dump struct {
	prefix string
	// clicks holds the number of clicks of each key. A summary row and one tally row are written for each.
	clicks map[string]byte
	// created holds keys. One audit event is written for each, with that key as its subject.
	created []string
	records []link.Record
	aborted bool
	// auditFrom and lostAt become AuditFrom and TalliesLostAt in the header of the dump.
	auditFrom *time.Time
	lostAt    time.Time
}

func record(key string, revision uint64, path string) link.Record {
	return link.Record{Key: key, Revision: revision, State: link.Active, URL: "https://example.com/" + path}
}

func (d dump) writeTo(tb testing.TB, w io.Writer, complete time.Time) {
	tb.Helper()
	frames := wire.NewDumpWriter(w)
	head := wire.DumpHeader{Prefix: d.prefix, Complete: complete, AuditFrom: d.auditFrom, TalliesLostAt: d.lostAt}
	testkit.Must(tb, frames.Begin(head))
	for _, key := range slices.Sorted(maps.Keys(d.clicks)) {
		testkit.Must(tb, frames.AddRow("l"+key+"\x00", []byte{d.clicks[key], 0, 1}))
		testkit.Must(tb, frames.AddRow("l"+key+"\x00\x00\x08\x00\x00h", []byte{d.clicks[key], 0, 1, 0}))
	}
	for i, key := range d.created {
		id := audit.NewID(noon.UnixMicro()+int64(i), ring.Prefix(key))
		row := binary.BigEndian.AppendUint64([]byte{table.Audit.ID}, uint64(id))
		testkit.Must(tb, frames.AddRow(string(row), audit.Event{Subjects: []string{key}}.Encode()))
	}
	for _, r := range d.records {
		var data []byte
		var err error
		if r.Revision > 0 {
			data, err = r.Encode()
		}
		testkit.Must(tb, errors.Join(err, frames.Add(r.Key, data)))
	}
	if d.aborted {
		testkit.Must(tb, frames.Abort(errors.New("its leader was killed")))
	} else {
		testkit.Must(tb, frames.End(0))
	}
}

// writeBackup returns a backup that holds the given dumps, and whose footer lists the prefixes in listed.
func writeBackup(tb testing.TB, listed []string, dumps ...dump) []byte {
	tb.Helper()
	var file bytes.Buffer
	w, err := newWriter(&file, header{ID: "backupid", Cluster: "clusterid", Began: noon})
	testkit.Must(tb, err)
	for i, d := range dumps {
		d.writeTo(tb, w, noon.Add(time.Duration(i)*time.Second))
	}
	testkit.Must(tb, w.finish(listed))
	return file.Bytes()
}

// sample returns a backup with one dump of the root, and three of prefix b, of which the first is aborted.
func sample(tb testing.TB) []byte {
	tb.Helper()
	return writeBackup(tb, []string{"a", "b"},
		dump{prefix: "b", aborted: true},
		dump{prefix: "b", clicks: map[string]byte{"blog": 3, "bold": 1}, records: []link.Record{
			record("blog", 2, "new"), record("bold", 1, "first"), record("both", 1, "kept"), {Key: "broken"},
		}},
		dump{prefix: "b", clicks: map[string]byte{"blog": 5}, records: []link.Record{
			record("blog", 1, "old"), record("bold", 2, "second"), {Key: "both"}, {Key: "broken"},
		}},
		dump{prefix: "a", records: []link.Record{record("about", 1, "about")}},
	)
}

func TestVerifyDescribesTheLastFinishedDumpOfEachPrefix(t *testing.T) {
	// The first release wrote this file. Never regenerate it, since it shows that old backups can still be read.
	golden, err := os.ReadFile("testdata/version1.backup")
	testkit.Must(t, err)
	for _, from := range []io.Reader{bytes.NewReader(golden), iotest.OneByteReader(bytes.NewReader(sample(t)))} {
		summary, err := Verify(from)
		testkit.Must(t, err)
		testkit.Equal(t, "summary", fmt.Sprint(summary), fmt.Sprint(Summary{ID: "backupid", Cluster: "clusterid", Began: noon, Prefixes: []Prefix{
			{Prefix: "a", Records: 1, Complete: noon.Add(3 * time.Second), dump: 4},
			{Prefix: "b", Records: 4, Complete: noon.Add(2 * time.Second), Damaged: 2, DamagedKeys: []string{"both", "broken"}, dump: 3},
		}}))
	}
}

func TestBackupThatIsCutAnywhereIsRefused(t *testing.T) {
	intact := sample(t)
	for length := range intact {
		if _, err := Verify(bytes.NewReader(intact[:length])); !errors.Is(err, errDamaged) {
			t.Errorf("the first %d of %d bytes: got %v", length, len(intact), err)
		}
	}
}

func TestBackupWithAnyByteChangedIsRefused(t *testing.T) {
	intact := sample(t)
	for at := range intact {
		for _, bits := range []byte{1 << (at % 8), 0xff} {
			changed := slices.Clone(intact)
			changed[at] ^= bits
			if _, err := Verify(bytes.NewReader(changed)); err == nil {
				t.Errorf("byte %d, changed by %#x, went unnoticed", at, bits)
			}
		}
	}
}

// withValidChecksums compresses any content and appends the trailer, so that the result has correct checksums.
func withValidChecksums(tb testing.TB, content []byte) []byte {
	tb.Helper()
	var file bytes.Buffer
	checksum := newChecksumWriter(&file)
	compressed, err := zstd.NewWriter(checksum,
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes), zstd.WithEncoderLevel(zstd.SpeedFastest))
	testkit.Must(tb, err)
	_, err = compressed.Write(content)
	testkit.Must(tb, errors.Join(err, compressed.Close(), checksum.writeTrailer()))
	return file.Bytes()
}

// contentOf decompresses a backup. It uses an ordinary zstd reader, which also shows that such a reader skips the
// trailer.
func contentOf(tb testing.TB, file []byte) []byte {
	tb.Helper()
	plain, err := zstd.NewReader(bytes.NewReader(file))
	testkit.Must(tb, err)
	defer plain.Close()
	content, err := io.ReadAll(plain)
	testkit.Must(tb, err)
	return content
}

func TestInvalidBackupIsRefusedWithTheCause(t *testing.T) {
	content := contentOf(t, sample(t))
	version2 := bytes.Replace(content, []byte(`"version":1`), []byte(`"version":2`), 1)
	onlyAborted := writeBackup(t, []string{"a", "b"}, dump{prefix: "b", aborted: true}, dump{prefix: "a"})
	for cause, from := range map[string]io.Reader{
		"not a shortring backup":  strings.NewReader(strings.Repeat("key,url\n", 100)),
		"or its start is damaged": bytes.NewReader(withValidChecksums(t, make([]byte, 2*maxLineBytes))),
		"has version 2":           bytes.NewReader(withValidChecksums(t, version2)),
		"goes on after its end":   bytes.NewReader(withValidChecksums(t, append(slices.Clone(content), 'x'))),
		"cut short or damaged":    bytes.NewReader(append(sample(t), 0)),
		"has no whole dump of it": bytes.NewReader(onlyAborted),
		"lacks the root":          bytes.NewReader(writeBackup(t, []string{"b"}, dump{prefix: "b"})),
		"must be one character":   bytes.NewReader(writeBackup(t, []string{"a"}, dump{prefix: "../a"})),
		iotest.ErrTimeout.Error(): iotest.TimeoutReader(bytes.NewReader(sample(t))),
	} {
		if _, err := Verify(from); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// FuzzVerify passes each input to Verify twice: as a backup file, and as the content of a file with correct checksums.
func FuzzVerify(f *testing.F) {
	f.Add(sample(f))
	f.Add(contentOf(f, sample(f)))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, file := range [][]byte{input, withValidChecksums(t, input)} {
			summary, err := Verify(bytes.NewReader(file))
			if err != nil {
				continue
			}
			if _, err := summary.find(root); err != nil {
				t.Errorf("a backup without the root passed: %v", err)
			}
			if _, err := Verify(bytes.NewReader(file[:len(file)-1])); err == nil {
				t.Error("it passes without its last byte too")
			}
		}
	})
}

func restore(t *testing.T, file []byte, dir, prefix string) (Restored, error) {
	t.Helper()
	return Restore(t.Context(), bytes.NewReader(file), RestoreOptions{Dir: dir, Prefix: prefix, Logger: testkit.Logger(t)})
}

func TestRestoreKeepsEachKeysHighestRevision(t *testing.T) {
	dir := testkit.Dir(t)
	testkit.Must(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	restored, err := restore(t, sample(t), dir, "b")
	testkit.Must(t, err)
	testkit.Equal(t, "others", fmt.Sprint(restored.Others), "[a]")
	for key, want := range map[string]string{
		"blog":   "https://example.com/new",
		"bold":   "https://example.com/second",
		"both":   "https://example.com/kept",
		"broken": "damaged",
		"about":  "",
	} {
		file, _ := os.ReadFile(filepath.Join(dir, ring.Path(key)))
		first, _, _ := strings.Cut(string(file), "\n")
		testkit.Equal(t, key, first, want)
	}
	folder, err := cluster.OpenShardFolder(dir)
	testkit.Must(t, err)
	identity := cluster.Identity{Format: format.Latest, Cluster: "clusterid", Node: restored.Node, Prefix: "b"}
	testkit.Equal(t, "identity", folder.Identity, identity)
	testkit.Must(t, folder.Close())
}

func TestFailedRestoreLeavesTheFolderAsItWas(t *testing.T) {
	intact := sample(t)
	dir := testkit.Dir(t)
	names := func() string {
		all, err := filepath.Glob(filepath.Join(dir, "*"))
		testkit.Must(t, err)
		return strings.ReplaceAll(strings.Join(all, " "), dir+"/", "")
	}
	badTrailer := slices.Clone(intact)
	badTrailer[len(badTrailer)-1]++
	for _, into := range []string{dir, filepath.Join(dir, "new", "data")} {
		if _, err := restore(t, badTrailer, into, "b"); !errors.Is(err, errChecksum) {
			t.Errorf("with a wrong trailer: got %v", err)
		}
		if _, err := restore(t, intact, into, "c"); err == nil || !strings.Contains(err.Error(), "no prefix c, only a, b") {
			t.Errorf("of a prefix that it lacks: got %v", err)
		}
		testkit.Must(t, os.Chmod(dir, 0o700)) // This fails if the restore has removed the folder.
		testkit.Equal(t, "what is left", names(), "")
	}
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))
	if _, err := restore(t, intact, dir, "b"); err == nil || !strings.Contains(err.Error(), "not empty (it has notes)") {
		t.Errorf("into a folder with a file: got %v", err)
	}
	testkit.Equal(t, "what is left", names(), "notes")
}
