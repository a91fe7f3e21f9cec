package console

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
)

// slowShard is a real shard whose searches come only as far as a test lets them.
type slowShard struct {
	wire.Shard
	percent atomic.Int64
}

func (s *slowShard) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	if percent := s.percent.Load(); percent < 100 {
		time.Sleep(10 * time.Millisecond) // A real step takes time too. Without that, the router would spin.
		return wire.Page{Progress: wire.Progress{Unfinished: true, Done: float64(percent) / 100}}, nil
	}
	return s.Shard.List(ctx, query)
}

func TestALongSearchGoesOnByItselfWithAndWithoutScript(t *testing.T) {
	testkit.Program(t, "chromium")
	shard := &slowShard{Shard: shardtest.Start(t)}
	shard.percent.Store(100)
	s := serveInProcess(t, shard, time.Now)
	s.create(t, api.NewLink{LongURL: "https://example.com/", Title: "Tea & cake"})
	b := newTab(t, s.url, "UTC")
	b.signIn(s.token)
	for _, scripted := range []bool{true, false} {
		call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !scripted})
		shard.percent.Store(25)
		_, _ = chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.href = "/admin/links?q=tea+%26"`)) // The page may be gone by the reply.
		for _, percent := range []int64{25, 50, 75} {
			shard.percent.Store(percent)
			b.await(fmt.Sprintf(`document.querySelector("progress")?.value == %d / 100`, percent))
		}
		shard.percent.Store(100)
		b.await(`document.readyState == "complete" && document.getElementById("count") != null`)
		b.shows("#count", "1 link")
		testkit.Equal(t, "the search", b.value("#q"), "tea &")
		testkit.Equal(t, "the address names the old work", eval[bool](b, `location.search.includes("resume")`), !scripted)
	}
}
