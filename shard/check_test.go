package shard

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

func TestCheckGoesOnWhenAnEmptyDirectoryIsRemovedUnderIt(t *testing.T) {
	g := startGroup(t, 1, nil)
	g.write("k1")
	m := g.leader()
	m.stop()
	// The walk lists all three at once, and reports the first before it opens the second.
	first, empty, last := filepath.Join(m.dir, "k/stray-1"), filepath.Join(m.dir, "k/stray-2"), filepath.Join(m.dir, "k/stray-3")
	testkit.Must(t, os.MkdirAll(empty, 0o700))
	testkit.Must(t, os.WriteFile(first, nil, 0o600))
	testkit.Must(t, os.WriteFile(last, nil, 0o600))

	folder, err := cluster.OpenShardFolder(m.dir)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, folder.Close()) }()
	var found []string
	_, err = Check(t.Context(), folder, CheckOptions{
		Report: func(finding Finding) {
			found = append(found, finding.Name)
			testkit.Must(t, os.RemoveAll(empty))
		},
		Progress: func(int) {}, Logger: testkit.Logger(t),
	})
	testkit.Must(t, err)
	testkit.Equal(t, "findings", fmt.Sprint(found), "[k/stray-1 k/stray-3]")
}
