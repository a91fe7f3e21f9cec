package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/accounts"
	"shortring/internal/cluster"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard"
)

// foundingSteps are what a first start stores, in order, once the folder has its identity.
var foundingSteps = []func(*testing.T, *cluster.Folder, wire.Replica) error{
	func(_ *testing.T, folder *cluster.Folder, _ wire.Replica) error { return folder.BeginFounding() },
	func(_ *testing.T, folder *cluster.Folder, _ wire.Replica) error {
		return folder.WriteLine(cluster.AdminTokenFile, "first")
	},
	func(t *testing.T, _ *cluster.Folder, root wire.Replica) error { //nolint:thelper // This is a step, and checks nothing.
		return root.ChangeRows(t.Context(), wire.RowChange{Change: accounts.Founding("first", time.Now())})
	},
	func(t *testing.T, folder *cluster.Folder, root wire.Replica) error { //nolint:thelper // This is a step, and checks nothing.
		return wire.WriteCatalog(t.Context(), root, cluster.NewCatalog(folder.Identity.Node))
	},
}

// cutShortFounding returns a data folder as a first start leaves it that ends after so many steps.
func cutShortFounding(t *testing.T, steps int) string {
	t.Helper()
	dir := testkit.Dir(t)
	folder, err := cluster.OpenFolder(dir)
	testkit.Must(t, err)
	testkit.Must(t, folder.Found())
	config := shard.Config{Folder: folder, Catalog: &cluster.Copy{}, Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry()}
	root, err := shard.Open(t.Context(), config)
	testkit.Must(t, err)
	for _, step := range foundingSteps[:steps] {
		testkit.Must(t, step(t, folder, root))
	}
	testkit.Must(t, root.Close())
	testkit.Must(t, folder.Close())
	return dir
}

func startRoot(t *testing.T, dir string) (*Node, error) {
	t.Helper()
	return Start(t.Context(), Config{Data: dir, Shard: &shard.Config{}, Logger: testkit.Logger(t)})
}

func TestAFoundingThatWasCutShortIsRepeated(t *testing.T) {
	for steps := range len(foundingSteps) + 1 {
		node, err := startRoot(t, cutShortFounding(t, steps))
		testkit.Must(t, err)
		testkit.Equal(t, "this start founded the cluster", node.Founded, steps < len(foundingSteps))
		secret, err := cluster.ReadLine(node.AdminTokenPath())
		testkit.Must(t, err)
		view, err := node.localAccounts(t.Context())
		testkit.Must(t, err)
		testkit.Equal(t, "the saved token works", view.TokenWorks(secret, time.Now()), true)
		testkit.Equal(t, "users and tokens", [2]int{view.Count(table.Users), view.Count(table.Tokens)}, [2]int{1, 1})
		testkit.Equal(t, "the folder is still marked", node.folder.IsFounding(), false)
		testkit.Must(t, node.Stop())
	}
}

func TestAClusterThatHasAccountsAndNoCatalogIsNotFoundedAgain(t *testing.T) {
	dir := cutShortFounding(t, len(foundingSteps)-1)
	testkit.Must(t, os.Remove(filepath.Join(dir, "founding")))
	if _, err := startRoot(t, dir); err == nil || !strings.Contains(err.Error(), "back from a backup") {
		t.Errorf("Start = %v", err)
	}
}
