package shard

import (
	"errors"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

func TestOfTwoRecoveredReplicasTheOneWithMoreOfTheLogWins(t *testing.T) {
	t.Parallel()
	failures := make(chan error, 2)
	g := startGroup(t, 3, func(_ *member, config *Config) { config.Fail = func(err error) { failures <- err } })
	behind := g.follower()
	behind.stop()
	g.write("k")
	g.awaitInSync()
	ahead := g.follower()
	for _, m := range g.members {
		m.stop()
	}
	for _, m := range []*member{behind, ahead} {
		folder, err := cluster.OpenFolder(m.dir)
		testkit.Must(t, err)
		testkit.Must(t, errors.Join(Recover(t.Context(), folder, testkit.Logger(t), func(Survivor) error { return nil }), folder.Close()))
	}
	// This replica answers calls, but does not make its own claim yet.
	ahead.open()
	behind.start()
	wantError(t, "the claim of the one that is behind", <-failures, errRival)
	ahead.BeginDuties()
	g.write("k")
	testkit.Equal(t, "the leader", g.leader(), ahead)
}
