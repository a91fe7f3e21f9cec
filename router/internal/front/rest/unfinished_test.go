package rest_test

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
	"shortring/router/internal/front/admission"
)

// slowShard is half way through every search and report until it is told to finish.
type slowShard struct {
	wire.Shard
	finishes *atomic.Bool
}

// step takes a little time, as a real step does, so that the router does not spin.
func (slowShard) step() wire.Progress {
	time.Sleep(10 * time.Millisecond)
	return wire.Progress{Unfinished: true, Done: 0.5}
}

func (s slowShard) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	if s.finishes.Load() {
		return s.Shard.List(ctx, query)
	}
	return wire.Page{Progress: s.step()}, nil
}

func (s slowShard) Stats(ctx context.Context, query wire.StatsQuery) (wire.StatsReport, error) {
	if s.finishes.Load() {
		return s.Shard.Stats(ctx, query)
	}
	return wire.StatsReport{Progress: s.step()}, nil
}

func (s slowShard) Tags(ctx context.Context, query wire.TagQuery) (wire.TagPage, error) {
	if s.finishes.Load() {
		return s.Shard.Tags(ctx, query)
	}
	return wire.TagPage{Progress: s.step()}, nil
}

func TestClientFollowsTheRoutersProgressToTheAnswer(t *testing.T) {
	t.Parallel()
	var finishes atomic.Bool
	finishes.Store(true)
	admin := start(t, func(config *router.Config) { config.Nodes.Local = slowShard{config.Nodes.Local, &finishes} })
	admin.tagged("sale", "spring")
	admin.click("sale", 1)
	admin.counted("/stats", 1, 0)
	var progress []float64
	client := admin.client().Watching(func(done float64) {
		progress = append(progress, done)
		finishes.Store(true)
	})

	finishes.Store(false)
	stats, err := client.Stats(t.Context(), api.StatsQuery{GroupBy: "tag"})
	testkit.Must(t, err)
	testkit.Equal(t, "groups", toJSON(stats.Groups), `[{"name":"spring","clicks":1,"visitors":1}]`)

	finishes.Store(false)
	tags, err := client.Tags(t.Context(), api.TagQuery{})
	testkit.Must(t, err)
	testkit.Equal(t, "tags", toJSON(tags.Items), `[{"name":"spring","links":1,"clicks":1}]`)

	finishes.Store(false)
	page, err := client.SearchLinks(t.Context(), api.LinkQuery{Filter: api.LinkFilter{Text: "ring"}})
	testkit.Must(t, err)
	testkit.Equal(t, "links and their total", toJSON([]*int64{new(int64(len(page.Items))), page.Total}), "[1,1]")
	// A report with groups leaves a tenth of its progress for a second pass.
	testkit.Equal(t, "progress", toJSON(progress), "[0.45,0.5,0.5]")

	finishes.Store(false)
	unfinished := decode[api.Unfinished](admin.call("GET /stats?format=csv&wait=1", ""), http.StatusAccepted)
	testkit.Equal(t, "the progress of a report in CSV", unfinished.Progress, 0.5)
}

// Status fails once the call's time is up, as it does on a shard in another process.
func (s slowShard) Status(ctx context.Context) (wire.Status, error) {
	status, err := s.Shard.Status(ctx)
	return status, cmp.Or(err, ctx.Err())
}

func TestAReportThatOutlastsTheTimeOfACallIsWhole(t *testing.T) {
	t.Parallel()
	var finishes atomic.Bool
	admin := start(t, func(config *router.Config) { config.Nodes.Local = slowShard{config.Nodes.Local, &finishes} })
	admin.imports(plainly, "created", api.LinkData{Key: "old", LongURL: somewhere, Clicks: 12})
	time.AfterFunc(admission.CallTimeout+time.Second, func() { finishes.Store(true) })
	stats := decode[api.Stats](admin.call("GET /stats", ""), http.StatusOK)
	testkit.Equal(t, "imported clicks", stats.ImportedClicks, 12)
}
