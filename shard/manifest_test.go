package shard

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shortring/fsstore"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func packEverything(_ *member, config *Config) {
	config.LooseLimit = new(int64(0))
}

// packFiles returns the paths of the files in a replica's pack that match a pattern, oldest first.
func (m *member) packFiles(pattern string) []string {
	m.group.t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.dir, packDir, pattern))
	if len(paths) == 0 {
		m.group.t.Fatalf("the pack has no %s (%v)", pattern, err)
	}
	return paths
}

func (m *member) removePackFiles(pattern string) {
	m.group.t.Helper()
	for _, path := range m.packFiles(pattern) {
		testkit.Must(m.group.t, os.Remove(path))
	}
}

// changeManifest rewrites the manifest that is in use.
func (m *member) changeManifest(change func(content []byte) []byte) {
	m.group.t.Helper()
	path := slices.Max(m.packFiles("MANIFEST-*"))
	content, err := os.ReadFile(path)
	testkit.Must(m.group.t, errors.Join(err, os.WriteFile(path, change(content), 0o600)))
}

func (m *member) flipInManifest(place func(size int) int) {
	m.changeManifest(func(content []byte) []byte {
		content[place(len(content))] ^= 4
		return content
	})
}

// stoppedWithTables returns a lone replica whose links are in several tables of its pack, and in no
// file or log. lastRecord is where the manifest's record of the last table begins.
func stoppedWithTables(t *testing.T) (g *group, m *member, lastRecord int) {
	t.Helper()
	g = startGroup(t, 1, packEverything)
	m = g.leader()
	g.write(numbered("k", 20)...)
	m.stop()
	m.start()
	g.write("k1", "k2", "middle")
	testkit.Must(t, m.state.Checkpoint())
	manifest, err := os.Stat(slices.Max(m.packFiles("MANIFEST-*")))
	testkit.Must(t, err)
	g.write("k2", "last")
	m.stop()
	return g, m, int(manifest.Size())
}

var manifestHarms = map[string]func(m *member, lastRecord int){
	"a bit in the first record": func(m *member, _ int) { m.flipInManifest(func(int) int { return 20 }) },
	"a bit in the last record":  func(m *member, _ int) { m.flipInManifest(func(size int) int { return size - 1 }) },
	"the last record cut off": func(m *member, lastRecord int) {
		m.changeManifest(func(content []byte) []byte { return content[:lastRecord] })
	},
	"emptied":            func(m *member, _ int) { m.changeManifest(func([]byte) []byte { return nil }) },
	"removed":            func(m *member, _ int) { m.removePackFiles("MANIFEST-*") },
	"no manifest marker": func(m *member, _ int) { m.removePackFiles("marker.manifest.*") },
	"no format marker":   func(m *member, _ int) { m.removePackFiles("marker.format-version.*") },
	"a marker that names the manifest before": func(m *member, _ int) {
		before := filepath.Base(m.packFiles("MANIFEST-*")[0])
		testkit.Must(m.group.t, os.Rename(m.packFiles("marker.manifest.*")[0], filepath.Join(m.dir, packDir, "marker.manifest.000009."+before)))
	},
	"damaged options": func(m *member, _ int) {
		testkit.Must(m.group.t, os.WriteFile(m.packFiles("OPTIONS-*")[0], []byte("[Options]\n  comparer=leveldb.BytewiseComparatos\n"), 0o600))
	},
}

func TestPackWithADamagedManifestIsRefusedAndRebuilt(t *testing.T) {
	t.Parallel()
	for name, harm := range manifestHarms {
		for _, release := range []string{"this release", "an older release"} {
			t.Run(name+", by "+release, func(t *testing.T) {
				t.Parallel()
				g, m, lastRecord := stoppedWithTables(t)
				if release == "an older release" {
					m.removePackFiles("marker.synced.*")
				}
				harm(m, lastRecord)
				tables := fmt.Sprint(m.packFiles("*.sst"))

				_, _, err := tryOpen(t, m.dir)
				testkit.Equal(t, fmt.Sprint("the start names the command: ", err), strings.Contains(fmt.Sprint(err), "shortring check --repair"), true)
				findings, err := m.runCheck(false)
				testkit.Must(t, err)
				testkit.Equal(t, "a check finds it", len(findings) == 1 && findings[0].Part == PartPack && !findings[0].Repaired, true)
				testkit.Equal(t, "the tables", fmt.Sprint(m.packFiles("*.sst")), tables)

				findings, err = m.runCheck(true)
				testkit.Must(t, err)
				testkit.Equal(t, fmt.Sprint("all is repaired: ", findings), len(findings) == 1 && findings[0].Repaired, true)
				m.start()
				g.write("k2")
				g.check()
			})
		}
	}
}

func TestRebuiltPackTakesNothingFromObsoleteTables(t *testing.T) {
	t.Parallel()
	g, m, _ := stoppedWithTables(t)
	obsolete := map[string][]byte{}
	for _, path := range m.packFiles("*.sst") {
		content, err := os.ReadFile(path)
		testkit.Must(t, err)
		obsolete[path] = content
	}
	m.start()
	erased := link.Record{Key: "k1", Revision: g.want["k1"].Revision + 1, State: link.Erased}
	put(t, m.replica, erased)
	g.want["k1"] = erased
	g.write("k2")
	m.stop()
	// The compaction sets the new values' sequence numbers to 0, below those of the old ones.
	store, err := fsstore.Open(m.dir, fsstore.Options{Logger: testkit.Logger(t)})
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(store.Purge(t.Context(), slices.Collect(maps.Keys(g.want))), store.Close()))
	m.start()
	g.write("k3")
	m.stop()
	for path, content := range obsolete {
		testkit.Must(t, os.WriteFile(path, content, 0o600))
	}
	testkit.Must(t, os.WriteFile(filepath.Join(m.dir, packDir, "000999.sst"), []byte("a flush that was cut short"), 0o600))
	m.removePackFiles("MANIFEST-*")

	findings, err := m.runCheck(true)
	testkit.Must(t, err)
	testkit.Equal(t, fmt.Sprint("all is repaired: ", findings), len(findings) == 1 && strings.Contains(findings[0].Detail, "000999.sst"), true)
	m.start()
	g.check()
}

func TestPackThatHasLostATableIsRebuiltAndServesNothingOld(t *testing.T) {
	t.Parallel()
	for name, alsoGone := range map[string][]string{"with its manifest": nil, "without its manifest": {"MANIFEST-*"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, m, _ := stoppedWithTables(t)
			testkit.Must(t, os.Remove(slices.Max(m.packFiles("*.sst"))))
			for _, pattern := range alsoGone {
				m.removePackFiles(pattern)
			}
			_, err := m.runCheck(true)
			testkit.Must(t, err)
			m.start()
			for key, want := range map[string]error{"k2": wire.ErrUnreadable, "last": wire.ErrUnreadable, "middle": nil} {
				_, err := peek(t, m.replica, key)
				wantError(t, key, err, want)
			}
		})
	}
}

func TestPackThatCannotBeOpenedIsCopiedFromAnotherReplica(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*member){
		"a damaged manifest": func(m *member) { m.flipInManifest(func(size int) int { return size - 1 }) },
		"a lost table":       func(m *member) { m.removePackFiles("*.sst") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 3, packEverything)
			g.write(numbered("k", 20)...)
			g.awaitInSync()
			m := g.follower()
			m.stop()
			harm(m)
			m.cutOff.Store(true)
			m.start()
			status, err := m.Status(t.Context())
			testkit.Must(t, err)
			testkit.Equal(t, "it serves nothing, and says why", status.Role == wire.Idle && status.PackDamaged && status.Trouble != "", true)
			m.packFiles("MANIFEST-*") // the old pack stays while no other replica answers

			m.cutOff.Store(false)
			g.write("k1")
			g.check()
			testkit.Equal(t, "the pack is still called damaged", m.state.Health().PackDamaged, false)
		})
	}
}
