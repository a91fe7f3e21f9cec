package console_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/routertest"
)

// badClockShard is a real shard whose status reports that its clock may be wrong.
type badClockShard struct{ wire.Shard }

func (s badClockShard) Status(ctx context.Context) (wire.Status, error) {
	status, err := s.Shard.Status(ctx)
	status.ClockDoubted = true
	return status, err
}

func TestPagesReportLostClicksAndABadClock(t *testing.T) {
	t.Parallel()
	root := shardtest.Start(t)
	s := site{Node: routertest.Start(t, badClockShard{root}), t: t}
	s.create(s.Token, api.NewLink{LongURL: "https://example.com/", CustomAlias: "blog"})
	testkit.Must(t, os.Rename(filepath.Join(root.Dir, "clicks"), filepath.Join(root.Dir, "elsewhere")))
	tellsOfLoss := func() bool {
		stats, err := s.Client.Stats(t.Context(), api.StatsQuery{})
		return err == nil && !stats.ClicksLostAt.IsZero()
	}
	// A report that is under way when the loss is noticed tells of it too. Later ones fail until the salvage has ended.
	testkit.Eventually(t, "the shard notices the loss", tellsOfLoss)
	testkit.Eventually(t, "the shard goes on without its clicks", tellsOfLoss)
	b := s.signedIn(s.Token)
	page := b.get("/admin/cluster").is(http.StatusOK)
	page.says("needs attention")
	page.says("prefix accept-loss a")
	page.says("its clock is far from")
	b.get("/admin/audit").is(http.StatusOK).says("create link blog") // The audit log is not stored with the clicks.
	b.get("/admin/overview").is(http.StatusOK).says("were lost to damage")
}
