package cluster

import (
	"bytes"
	"encoding/json"
	"testing"

	"shortring/internal/format"
	"shortring/internal/link"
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
	folder, record := &Folder{dir: testkit.Dir(t)}, NewCatalog(NewID())
	record.Revision = 4
	whole := encoded(t, record)
	folder.keepCatalog = true // Saving each of the thousands of copies would take long.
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
	folder, older := &Folder{dir: testkit.Dir(t)}, NewCatalog(NewID())
	newer := *older
	newer.Revision, newer.Allowlist = older.Revision+1, true
	overwrite(t, folder, catalogFile, encoded(t, &newer))
	OpenCopy(folder, quiet).Adopt(older)
	testkit.Equal(t, "the file has a checksum", checksumHolds(contentOf(t, folder, catalogFile)), true)
	testkit.Equal(t, "the version", OpenCopy(folder, quiet).Version(), newer.Version)
}

func TestTheSavedCopyKeepsUnknownMembersAndRaisesTheFoldersFormat(t *testing.T) {
	t.Parallel()
	folder := &Folder{dir: testkit.Dir(t), Identity: Identity{Format: format.First, Node: NewID()}}
	const content = `{"epoch":0,"revision":2,"format":2,"hash_key":null,"prefixes":{},"later":true}`
	catalog, err := CatalogIn(link.Record{Content: []byte(content)})
	testkit.Must(t, err)
	OpenCopy(folder, quiet).Adopt(catalog)

	saved, err := OpenCopy(folder, quiet).Current().Record()
	testkit.Must(t, err)
	testkit.Equal(t, "the saved catalog", string(saved.Content), content)
	var identity Identity
	testkit.Must(t, folder.ReadJSON(formatFile, &identity))
	testkit.Equal(t, "the folder's format", identity.Format, format.Latest)
}
