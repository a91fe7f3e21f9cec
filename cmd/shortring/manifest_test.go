package main

import (
	"path/filepath"
	"slices"
	"testing"

	"shortring/internal/testkit"
)

func TestReleasedPackWithADamagedManifestIsRebuilt(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	data := releasedFolder(t)
	manifests, err := filepath.Glob(filepath.Join(data, "pack/MANIFEST-*"))
	testkit.Must(t, err)
	flipByteOf(t, slices.Max(manifests), func(content []byte) int { return len(content) - 1 })

	node := newProcess(t, "serve", "--data", data, "--base-url", "https://go.example.com",
		"--analytics-retention=off", "--audit-retention=off", "--keep-expired=off")
	node.Spawn()
	ran{code: node.Wait(), stderr: node.Logs()}.says(t, exitFailure, "shortring check --repair --data "+data)
	node.beside("check", "--data", data).says(t, exitFailure, "pack: ", "--repair")
	node.beside("check", "--repair", "--data", data).says(t, 0, "it is rebuilt from the tables", "pack.damaged")
	node.Start()
	checkAnswers(t, node, readFile(t, testkit.RepoFile("cmd/shortring/testdata/releases/format-1/answers.jsonl")))
}
