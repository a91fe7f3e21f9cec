package backup

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard"
)

// wantRestoredClicks restores prefix b from a backup, opens a shard on the restored folder, and checks that each key in
// want has the given number of clicks.
func wantRestoredClicks(t *testing.T, file []byte, fromParked bool, want map[string]int64) {
	t.Helper()
	dir := testkit.Dir(t)
	logger := testkit.Logger(t)
	options := RestoreOptions{Dir: dir, Prefix: "b", FromParked: fromParked, Logger: logger}
	_, err := Restore(t.Context(), bytes.NewReader(file), options)
	testkit.Must(t, err)
	folder, err := cluster.OpenShardFolder(dir)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, folder.Close()) }()
	config := shard.Config{Folder: folder, Catalog: &cluster.Copy{}, Logger: logger, Metrics: prometheus.NewRegistry()}
	s, err := shard.Open(t.Context(), config)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, s.Close()) }()
	for key, count := range want {
		report, err := s.Stats(t.Context(), wire.StatsQuery{Key: key, Edges: []clicks.Hour{0, 1 << 30}})
		testkit.Must(t, err)
		testkit.Equal(t, "clicks of "+key, report.Series[0].Clicks, count)
	}
}

func TestRestoreTakesTheClicksOfTheLastDump(t *testing.T) {
	golden, err := os.ReadFile("testdata/version1.backup")
	testkit.Must(t, err)
	wantRestoredClicks(t, golden, false, map[string]int64{"blog": 5, "bold": 0})
}

func TestRestoreFromParkedTakesOnlyThatPrefixsClicks(t *testing.T) {
	file := writeBackup(t, []string{"a"}, dump{prefix: "a", clicks: map[string]byte{"about": 2, "blog": 3}})
	wantRestoredClicks(t, file, true, map[string]int64{"about": 0, "blog": 3})
}

func TestRestoreKeepsNoClicksOfALinkThatAnyDumpHasErased(t *testing.T) {
	erased := func(key string) link.Record { return link.Record{Key: key, Revision: 2, State: link.Erased} }
	file := writeBackup(t, []string{"a", "b"},
		dump{prefix: "b", records: []link.Record{erased("before")}},
		dump{
			prefix: "b", clicks: map[string]byte{"before": 1, "bkept": 2, "bmeanwhile": 3},
			records: []link.Record{record("before", 1, "old"), record("bkept", 2, "kept"), erased("bmeanwhile")},
		},
		dump{prefix: "a"},
	)
	wantRestoredClicks(t, file, false, map[string]int64{"before": 0, "bkept": 2, "bmeanwhile": 0})
}

func TestBackupCarriesTheClicksOfEachDump(t *testing.T) {
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == "status" {
			status := api.Status{Cluster: "clusterid", Prefixes: []api.Prefix{{Prefix: "a"}, {Prefix: "b"}}}
			testkit.Must(t, json.NewEncoder(w).Encode(status))
			return
		}
		prefix := path.Base(path.Dir(r.URL.Path))
		dump{prefix: prefix, clicks: map[string]byte{prefix + "1": 7}}.writeTo(t, w, noon)
	}))
	defer router.Close()
	var file bytes.Buffer
	_, err := Take(t.Context(), api.NewClient(router.URL, "token"), &file, nil, Progress{Begin: func(string, int64) {}})
	testkit.Must(t, err)
	wantRestoredClicks(t, file.Bytes(), false, map[string]int64{"a1": 0, "b1": 7})
}
