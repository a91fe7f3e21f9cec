package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http/httptrace"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/testkit"
)

func encoded(t *testing.T, catalog *Catalog) []byte {
	t.Helper()
	content, err := json.Marshal(catalog)
	testkit.Must(t, err)
	return content
}

func TestTheRootsRecordCorrectsAnyFlipInACopyWithNoChecksum(t *testing.T) {
	t.Parallel()
	folder, record := &Folder{dir: testkit.Dir(t)}, NewCatalog(NewID(), NewSecret(), time.Now())
	record.Revision = 4
	whole := encoded(t, record)
	folder.keepCatalog = true // saving each of the thousands of copies would take long
	for how, flipped := range flips(whole) {
		overwrite(t, folder, catalogFile, flipped)
		held := OpenCopy(folder, quiet)
		held.Adopt(record)
		if !bytes.Equal(encoded(t, held.Current()), whole) {
			t.Fatalf("%s: the catalog is %s", how, encoded(t, held.Current()))
		}
	}

	folder.keepCatalog = false
	overwrite(t, folder, catalogFile, bytes.Replace(whole, []byte(`"revision":4`), []byte(`"revision":6`), 1))
	OpenCopy(folder, quiet).Adopt(record)
	testkit.Equal(t, "the version that was saved", OpenCopy(folder, quiet).Version(), record.Version)
}

func TestANewerCopyWithNoChecksumIsKeptAndGainsOne(t *testing.T) {
	t.Parallel()
	folder, older := &Folder{dir: testkit.Dir(t)}, NewCatalog(NewID(), NewSecret(), time.Now())
	newer := *older
	newer.Revision, newer.Allowlist = older.Revision+1, true
	overwrite(t, folder, catalogFile, encoded(t, &newer))
	OpenCopy(folder, quiet).Adopt(older)
	testkit.Equal(t, "the file has a checksum", checksumHolds(contentOf(t, folder, catalogFile)), true)
	testkit.Equal(t, "the version", OpenCopy(folder, quiet).Version(), newer.Version)
}

func TestARootNodeCorrectsAPeersCopyOfTheSameVersion(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	root := start(t, configOf(t, secret))
	wrong := *root.config.Catalog.Current()
	wrong.Allowlist = true
	config := configOf(t, secret, addressOf(root))
	overwrite(t, config.Folder, catalogFile, encoded(t, &wrong))
	config.Catalog = OpenCopy(config.Folder, quiet)
	start(t, config)
	testkit.Eventually(t, "the copy is corrected", func() bool { return !config.Catalog.Current().Allowlist })
}

// A start gathers the catalog before the node serves calls, so a call to itself would only time out.
func TestANodeDoesNotAskItselfForTheCatalog(t *testing.T) {
	t.Parallel()
	node := listen(t, configOf(t, secretOf(t, rand.Text())))
	var called atomic.Bool
	trace := &httptrace.ClientTrace{GetConn: func(string) { called.Store(true) }}
	testkit.Must(t, node.GatherCatalog(httptrace.WithClientTrace(t.Context(), trace)))
	testkit.Equal(t, "it made a call", called.Load(), false)
}
