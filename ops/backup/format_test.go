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
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

// dump is one to write. A record with no revision is a damaged one.
type dump struct {
	prefix string
	// clicks is a summary and one tally for each key.
	clicks map[string]byte
	// created is the subjects of one event each.
	created []string
	records []link.Record
	aborted bool
	// auditFrom and lostAt go into the header.
	auditFrom *time.Time
	lostAt    time.Time
}

func record(key string, revision uint64, path string) link.Record {
	return link.Record{Key: key, Revision: revision, State: link.Active, URL: "https://example.com/" + path}
}

func (d dump) writeTo(tb testing.TB, w io.Writer, complete time.Time) {
	tb.Helper()
	frames := wire.NewDumpWriter(w)
	testkit.Must(tb, frames.Begin(wire.DumpHeader{Prefix: d.prefix, Complete: complete, AuditFrom: d.auditFrom, TalliesLostAt: d.lostAt}))
	for _, key := range slices.Sorted(maps.Keys(d.clicks)) {
		testkit.Must(tb, frames.AddRow("l"+key+"\x00", []byte{d.clicks[key], 0, 1}))
		testkit.Must(tb, frames.AddRow("l"+key+"\x00\x00\x08\x00\x00h", []byte{d.clicks[key], 0, 1, 0}))
	}
	for i, key := range d.created {
		row := binary.BigEndian.AppendUint64([]byte{table.Audit.ID}, uint64(audit.NewID(noon.UnixMicro()+int64(i), ring.Prefix(key))))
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

func write(tb testing.TB, listed []string, dumps ...dump) []byte {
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

func sample(tb testing.TB) []byte {
	tb.Helper()
	return write(tb, []string{"a", "b"},
		dump{prefix: "b", aborted: true},
		dump{prefix: "b", clicks: map[string]byte{"blog": 3, "bold": 1}, records: []link.Record{record("blog", 2, "new"), record("bold", 1, "first"), record("both", 1, "kept"), {Key: "broken"}}},
		dump{prefix: "b", clicks: map[string]byte{"blog": 5}, records: []link.Record{record("blog", 1, "old"), record("bold", 2, "second"), {Key: "both"}, {Key: "broken"}}},
		dump{prefix: "a", records: []link.Record{record("about", 1, "about")}},
	)
}

func TestVerifyDescribesTheLastWholeDumpOfEachPrefix(t *testing.T) {
	// The file was written by the first release. Never write it again.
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
	whole := sample(t)
	for length := range whole {
		if _, err := Verify(bytes.NewReader(whole[:length])); !errors.Is(err, errDamaged) {
			t.Errorf("the first %d of %d bytes: got %v", length, len(whole), err)
		}
	}
}

func TestBackupWithAnyByteChangedIsRefused(t *testing.T) {
	whole := sample(t)
	for at := range whole {
		for _, bits := range []byte{1 << (at % 8), 0xff} {
			changed := slices.Clone(whole)
			changed[at] ^= bits
			if _, err := Verify(bytes.NewReader(changed)); err == nil {
				t.Errorf("byte %d, changed by %#x, went unnoticed", at, bits)
			}
		}
	}
}

// sealed returns a backup with the right checksums round any content.
func sealed(tb testing.TB, content []byte) []byte {
	tb.Helper()
	var file bytes.Buffer
	s := newSealer(&file)
	compressed, err := zstd.NewWriter(s, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes), zstd.WithEncoderLevel(zstd.SpeedFastest))
	testkit.Must(tb, err)
	_, err = compressed.Write(content)
	testkit.Must(tb, errors.Join(err, compressed.Close(), s.seal()))
	return file.Bytes()
}

// contentOf also shows that a plain zstd reader passes over the seal.
func contentOf(tb testing.TB, file []byte) []byte {
	tb.Helper()
	plain, err := zstd.NewReader(bytes.NewReader(file))
	testkit.Must(tb, err)
	defer plain.Close()
	content, err := io.ReadAll(plain)
	testkit.Must(tb, err)
	return content
}

func TestWhatIsNoWholeBackupIsRefusedWithTheCause(t *testing.T) {
	content := contentOf(t, sample(t))
	for cause, from := range map[string]io.Reader{
		"not a shortring backup":  strings.NewReader(strings.Repeat("key,url\n", 100)),
		"or its start is damaged": bytes.NewReader(sealed(t, make([]byte, 2*maxLineBytes))),
		"has version 2":           bytes.NewReader(sealed(t, bytes.Replace(content, []byte(`"version":1`), []byte(`"version":2`), 1))),
		"goes on after its end":   bytes.NewReader(sealed(t, append(slices.Clone(content), 'x'))),
		"cut short or damaged":    bytes.NewReader(append(sample(t), 0)),
		"has no whole dump of it": bytes.NewReader(write(t, []string{"a", "b"}, dump{prefix: "b", aborted: true}, dump{prefix: "a"})),
		"lacks the root":          bytes.NewReader(write(t, []string{"b"}, dump{prefix: "b"})),
		"must be one character":   bytes.NewReader(write(t, []string{"a"}, dump{prefix: "../a"})),
		iotest.ErrTimeout.Error(): iotest.TimeoutReader(bytes.NewReader(sample(t))),
	} {
		if _, err := Verify(from); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// FuzzVerify gives the input as a file, and as the content of one whose checksums are right.
func FuzzVerify(f *testing.F) {
	f.Add(sample(f))
	f.Add(contentOf(f, sample(f)))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, file := range [][]byte{input, sealed(t, input)} {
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
		"blog": "https://example.com/new", "bold": "https://example.com/second", "both": "https://example.com/kept", "broken": "damaged", "about": "",
	} {
		file, _ := os.ReadFile(filepath.Join(dir, ring.Path(key)))
		first, _, _ := strings.Cut(string(file), "\n")
		testkit.Equal(t, key, first, want)
	}
	folder, err := cluster.OpenShardFolder(dir)
	testkit.Must(t, err)
	testkit.Equal(t, "identity", folder.Identity, cluster.Identity{Format: 1, Cluster: "clusterid", Node: restored.Node, Prefix: "b"})
	testkit.Must(t, folder.Close())
}

func TestFailedRestoreLeavesTheFolderAsItWas(t *testing.T) {
	whole, dir := sample(t), testkit.Dir(t)
	names := func() string {
		all, err := filepath.Glob(filepath.Join(dir, "*"))
		testkit.Must(t, err)
		return strings.ReplaceAll(strings.Join(all, " "), dir+"/", "")
	}
	badSeal := slices.Clone(whole)
	badSeal[len(badSeal)-1]++
	for _, into := range []string{dir, filepath.Join(dir, "new", "data")} {
		if _, err := restore(t, badSeal, into, "b"); !errors.Is(err, errSeal) {
			t.Errorf("with a wrong seal: got %v", err)
		}
		if _, err := restore(t, whole, into, "c"); err == nil || !strings.Contains(err.Error(), "no prefix c, only a, b") {
			t.Errorf("of a prefix that it lacks: got %v", err)
		}
		testkit.Must(t, os.Chmod(dir, 0o700)) // it is still there
		testkit.Equal(t, "what is left", names(), "")
	}
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))
	if _, err := restore(t, whole, dir, "b"); err == nil || !strings.Contains(err.Error(), "not empty (it has notes)") {
		t.Errorf("into a folder with a file: got %v", err)
	}
	testkit.Equal(t, "what is left", names(), "notes")
}
