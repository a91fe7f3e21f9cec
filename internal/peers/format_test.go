package peers

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

// withFormat returns the next revision of a catalog, with another format.
func withFormat(t *testing.T, catalog *cluster.Catalog, number format.Number) *cluster.Catalog {
	t.Helper()
	next, err := catalog.Clone()
	testkit.Must(t, err)
	next.Revision++
	next.Format = number
	return next
}

func TestOldNodeIsRefusedByCallOnceTheClusterHasMovedOn(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	rootConfig := configOf(t, secret)
	rootConfig.Catalog.Adopt(withFormat(t, rootConfig.Catalog.Current(), format.First))
	root := start(t, rootConfig)
	oldConfig := configOf(t, secret, addressOf(root))
	oldConfig.Reads = format.First
	old := start(t, oldConfig)
	awaitCatalog(t, old)
	call := func(from, to *Node) error {
		_, err := from.fetchCatalog(t.Context(), to.Self())
		return err
	}
	testkit.Must(t, errors.Join(call(old, root), call(root, old)))

	rootConfig.Catalog.Adopt(withFormat(t, rootConfig.Catalog.Current(), format.Tables))
	for direction, err := range map[string]error{"from": call(old, root), "to": call(root, old)} {
		if !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "the cluster has format 2") {
			t.Errorf("a call %s the old node: %v", direction, err)
		}
	}
	old.adoptCatalogOf(root.Self(), rootConfig.Catalog.Current())
	testkit.Equal(t, "the format of the old node's catalog", oldConfig.Catalog.Current().ClusterFormat(), format.First)
}

func TestNodeStartsAlthoughItsSeedIsTooOld(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	oldConfig := configOf(t, secret)
	oldConfig.Reads = format.First
	oldConfig.Catalog.Adopt(withFormat(t, oldConfig.Catalog.Current(), format.First))
	old := start(t, oldConfig)
	config := configOf(t, secret)
	config.Seeds = []string{addressOf(old)}
	testkit.Equal(t, "members", len(start(t, config).Members()), 1)
}

// The nodes skip the greeting, which would refuse the old one first.
func TestGossipKeepsOutANodeThatCannotReadTheClustersFormat(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	root := start(t, configOf(t, secret))
	join := func(reads format.Number) *Node {
		config := configOf(t, secret)
		config.Catalog = &cluster.Copy{}
		config.Folder.Identity.Cluster = root.Self().Cluster
		config.Reads = reads
		node := listen(t, config)
		_, err := node.gossip.Join([]string{addressOf(root)})
		testkit.Must(t, err)
		return node
	}
	knows := func(node, other *Node) bool {
		return slices.ContainsFunc(node.Members(), func(member cluster.Member) bool { return member.ID == other.self.ID })
	}
	old := join(format.First)
	upgraded := join(format.Latest)
	testkit.Eventually(t, "the root knows the upgraded node", func() bool { return knows(root, upgraded) })
	testkit.Equal(t, "the root knows the old node", knows(root, old), false)
	testkit.Equal(t, "the old node knows the root", knows(old, root), false)
}

func TestCatalogFromAPeerKeepsUnknownMembersAndMayBeTooNew(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	config := configOf(t, secret)
	catalog, err := cluster.CatalogIn(link.Record{Content: []byte(`{"revision":2,"format":2,"teams":{"red":1}}`)})
	testkit.Must(t, err)
	config.Catalog.Adopt(catalog)
	router := start(t, configOf(t, secret, addressOf(start(t, config))))
	awaitCatalog(t, router)
	record, err := router.config.Catalog.Current().Record()
	testkit.Must(t, err)
	testkit.Equal(t, "the unknown member is in "+string(record.Content), strings.Contains(string(record.Content), `"teams":{"red":1}`), true)

	err = formatMismatch(router.Self(), cluster.Member{Speaks: format.Latest + 1, Reads: format.Latest + 1})
	testkit.Equal(t, "a peer of a later format is too new", errors.Is(err, format.ErrTooNew), true)
}
