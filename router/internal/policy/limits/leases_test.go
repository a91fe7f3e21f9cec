package limits

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// threeRouters holds the limiters of three routers that share one root and one rule.
type threeRouters struct {
	t       *testing.T
	root    *remoteRoot
	routers [3]*Limiter
}

func startThree(t *testing.T, limit cluster.Limit) *threeRouters {
	t.Helper()
	c := &threeRouters{t: t, root: newRoot()}
	for i := range c.routers {
		c.routers[i] = start(t, c.root, len(c.routers), rulesByName{"rule": limit})
	}
	return c
}

// want sends each router its load, in requests a second, for 10 s. It checks that the total number of allowed requests
// is within 10% of want.
func (c *threeRouters) want(what string, load [3]float64, want float64) {
	c.t.Helper()
	const step = 2 * time.Millisecond
	passed := 0
	var due [3]float64
	for range 10 * time.Second / step {
		for i, l := range c.routers {
			requests, fraction := math.Modf(due[i] + load[i]*step.Seconds())
			passed += allowed(l, API, Who{Token: "a"}, int(requests))
			due[i] = fraction
		}
		time.Sleep(step)
	}
	c.t.Logf("%s: %d of %g", what, passed, want)
	if math.Abs(float64(passed)-want) > want/10 {
		c.t.Error("that is off by over 10%")
	}
}

func TestSharedLimitsHoldAcrossThreeRouters(t *testing.T) {
	tight := onAPI(ByToken, 200, time.Second)
	tight.Burst = 10
	for name, c := range map[string]struct {
		limit cluster.Limit
		load  [3]float64
		want  float64
	}{
		"even":              {onAPI(ByToken, 100, time.Second), [3]float64{300, 300, 300}, 1100},
		"skewed":            {onAPI(ByRoute, 100, time.Second), [3]float64{1000, 20, 2}, 1100},
		"all on one":        {onAPI(ByToken, 100, time.Second), [3]float64{500}, 1100},
		"fast":              {onAPI(ByRoute, 2000, time.Second), [3]float64{3000, 1000, 500}, 22000},
		"slow":              {onAPI(ByToken, 2, time.Second), [3]float64{100, 70, 30}, 22},
		"by the minute":     {onAPI(ByToken, 60, time.Minute), [3]float64{2000, 2000, 2000}, 70},
		"a small burst":     {tight, [3]float64{400, 300, 100}, 2010},
		"just under":        {onAPI(ByToken, 100, time.Second), [3]float64{80, 10, 5}, 950},
		"just over, skewed": {onAPI(ByToken, 100, time.Second), [3]float64{120, 5, 5}, 1100},
	} {
		synctest.Test(t, func(t *testing.T) { startThree(t, c.limit).want(name, c.load, c.want) })
	}
}

func TestRoutersKeepToTheirShareWhileTheRootIsAway(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := startThree(t, onAPI(ByRoute, 90, time.Second))
			even := [3]float64{200, 200, 200}
			onOne := [3]float64{200}
			rootUnreachable := func(is bool) {
				c.root.down.Store(is)
				c.root.hung.Store(is && hangs)
			}
			c.want("with the root", even, 990)
			rootUnreachable(true)
			c.want("without it", even, 900)
			c.want("without it, on one router", onOne, 300)
			testkit.Equal(t, "the metric", c.routers[0].shared.rootAway(), 1)
			rootUnreachable(false)
			c.want("with it again, on one router", onOne, 990)
			testkit.Equal(t, "the metric afterwards", c.routers[0].shared.rootAway(), 0)
		})
	}
}

func TestOneCallerGetsAWholeBurstFromOneOfThreeRouters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startThree(t, onAPI(ByToken, 30, time.Hour))
		passed := 0
		for range 30 {
			passed += allowed(c.routers[0], API, Who{Token: "a"}, 1)
			time.Sleep(1100 * time.Microsecond)
		}
		testkit.Equal(t, "passed", passed, 30)
	})
}

func TestTokensUsedWithoutTheRootAreReportedToItLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startThree(t, onAPI(ByToken, 300, day))
		c.root.down.Store(true)
		c.want("without the root", [3]float64{100, 100}, 200)
		c.root.down.Store(false)
		time.Sleep(time.Second)
		c.want("with it again", [3]float64{100, 100, 100}, 100)
	})
}
