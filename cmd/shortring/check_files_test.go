package main

import (
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// flipBitAfter flips the lowest bit of the byte that follows a text in a file, and returns what the file held before.
func flipBitAfter(t *testing.T, path, text string) string {
	t.Helper()
	whole := readFile(t, path)
	at := strings.Index(whole, text)
	if at < 0 {
		t.Fatalf("%s does not hold %q", path, text)
	}
	damaged := []byte(whole)
	damaged[at+len(text)] ^= 1
	writeFile(t, path, string(damaged))
	return whole
}

// flippedAfter maps each small file of a single node to a text in that file. Flipping a bit of the byte after the text
// damages the file, but leaves it well formed.
var flippedAfter = map[string]string{
	"FORMAT":         `"format":`,
	"catalog":        `"prefixes":{"`,
	"cluster-secret": "",
	"admin-token":    "sr_",
	"address":        "http://127.",
}

func TestSmallFilesAreRepairedByAStartAndByRepair(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	box, book := startDaemon(t, "serve", "--listen", testkit.OwnAddress(t)), &ledger{}
	book.add(t, box.Client(), "blog")
	box.Stop()
	whole := map[string]string{}
	flipAll := func() {
		for name, text := range flippedAfter {
			whole[name] = flipBitAfter(t, box.Path("data/"+name), text)
		}
	}
	wantWhole := func() {
		t.Helper()
		for name, content := range whole {
			testkit.Equal(t, name, readFile(t, box.Path("data/"+name)), content)
		}
		box.beside("check").says(t, 0, "nothing is wrong")
	}

	flipAll()
	for range 2 { // The second run shows that the first changed nothing.
		box.beside("check").says(t, exitFailure, "data/FORMAT", "data/catalog", "data/cluster-secret", "data/admin-token", "data/address", "--repair")
	}
	box.beside("check", "--repair").says(t, 0, "5 repaired")
	wantWhole()

	flipAll()
	box.Start()
	testkit.Equal(t, "files that the log names", strings.Count(box.Logs(), "a damaged file has been repaired"), len(flippedAfter))
	box.beside("link", "list").says(t, 0, "blog")
	box.Stop()
	wantWhole()
}

func TestACommandSaysThatItsFilesAreDamagedAndStillWorks(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	box := startDaemon(t, "serve")
	flipBitAfter(t, box.Path("data/address"), "127.0.0.")
	token := flipBitAfter(t, box.Path("data/admin-token"), "sr_")
	printed := box.beside("link", "add", "https://example.com/").says(t, 0, "data/address is damaged", "data/admin-token is damaged")
	testkit.Equal(t, "warnings", strings.Count(printed.stderr, "is damaged"), 2)

	writeFile(t, box.Path("data/admin-token"), token[:10])
	box.beside("status").says(t, exitFailure, "data/admin-token is damaged", "init --new-admin-token")
	box.Stop()
	box.beside("check", "--repair").says(t, exitFailure, "init --new-admin-token")
	box.beside("init", "--new-admin-token").says(t, 0)
	box.beside("check").says(t, 0, "nothing is wrong")
}

func TestMembersRepairTheirFilesWhileTheRootIsDown(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	c, book := startCluster(t), &ledger{}
	c.addPrefix("b")
	book.add(t, c.client(), "blog")
	c.root.Stop()
	c.router.Stop()

	// The router's --join names only the root, so it needs its saved peers to find the catalog.
	flipBitAfter(t, c.router.Path("data/catalog"), `"prefixes":{"`)
	flipBitAfter(t, c.router.Path("data/peers"), `"address":"127.`)
	flipBitAfter(t, c.root.Path("data/cluster-secret"), "")
	c.router.beside("check").says(t, exitFailure, "data/catalog", "data/peers")
	c.router.Start()
	c.router.awaitLogged("the cluster secret is damaged")
	client := c.client()
	c.router.Await("the admin reads a link of b", func() bool {
		_, err := client.Link(t.Context(), "blog")
		return err == nil
	})
}

// A restored root did not found its cluster, so only its catalog says that it may run with no cluster port.
func TestARestoredRootStartsAloneWithADamagedCatalog(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	release, data := testkit.RepoFile("cmd/shortring/testdata/releases/format-1"), testkit.Dir(t)
	restoreRelease(t, release, data)
	flipBitAfter(t, filepath.Join(data, "catalog"), `"tokens":{"`)
	checkAnswers(t, serveReleased(t, data), readFile(t, filepath.Join(release, "answers.jsonl")))
}

func TestAReleasedFolderLosesAFlipInItsCatalogAndGainsChecksums(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	release, data := testkit.RepoFile("cmd/shortring/testdata/releases/format-1"), testkit.Dir(t)
	unpackRelease(t, release, data)
	flipBitAfter(t, filepath.Join(data, "catalog"), `"domains":{"`)
	node := serveReleased(t, data)
	checkAnswers(t, node, readFile(t, filepath.Join(release, "answers.jsonl")))
	node.Stop()

	names := []string{"FORMAT", "catalog", "cluster-secret", "scrub"}
	for _, name := range names {
		content := []byte(readFile(t, filepath.Join(data, name)))
		content[len(content)/2] ^= 1
		writeFile(t, filepath.Join(data, name), string(content))
	}
	node.beside("check", "--data", data).says(t, exitFailure, names...)
}
