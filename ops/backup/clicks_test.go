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

// wantRestoredClicks restores prefix b, and reads the clicks of each key from a shard on that folder.
func wantRestoredClicks(t *testing.T, file []byte, fromParked bool, want map[string]int64) {
	t.Helper()
	dir, logger := testkit.Dir(t), testkit.Logger(t)
	_, err := Restore(t.Context(), bytes.NewReader(file), RestoreOptions{Dir: dir, Prefix: "b", FromParked: fromParked, Logger: logger})
	testkit.Must(t, err)
	folder, err := cluster.OpenShardFolder(dir)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, folder.Close()) }()
	s, err := shard.Open(t.Context(), shard.Config{Folder: folder, Catalog: &cluster.Copy{}, Logger: logger, Metrics: prometheus.NewRegistry()})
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
	file := write(t, []string{"a"}, dump{prefix: "a", clicks: map[string]byte{"about": 2, "blog": 3}})
	wantRestoredClicks(t, file, true, map[string]int64{"about": 0, "blog": 3})
}

func TestRestoreKeepsNoClicksOfALinkThatAnyDumpHasErased(t *testing.T) {
	erased := func(key string) link.Record { return link.Record{Key: key, Revision: 2, State: link.Erased} }
	file := write(t, []string{"a", "b"},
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
			testkit.Must(t, json.NewEncoder(w).Encode(api.Status{Cluster: "clusterid", Prefixes: []api.Prefix{{Prefix: "a"}, {Prefix: "b"}}}))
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
