package limits

import (
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"shortring/internal/testkit"
)

func TestTheProxyAlarmLastsAnHourPastTheLastSign(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		announced := make(chan string, 10)
		alarm := newProxyAlarm(Config{
			Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry(), AnnounceProxy: func(address string) { announced <- address },
		})
		defer alarm.close()
		for range 3 {
			alarm.raise(netip.MustParseAddr("10.0.0.7"))
			time.Sleep(proxyAlarmLasts - time.Minute)
		}
		testkit.Equal(t, "announcements while there are signs", len(announced), 1)
		time.Sleep(2 * time.Minute)
		testkit.Equal(t, "announcements", strings.Join([]string{<-announced, <-announced}, "|"), "10.0.0.7|")
	})
}

func TestGuessesFromASharedAddressArePacedAndNotRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, nil)
		who := Who{Address: netip.MustParseAddr("10.0.0.7"), Shared: true, Link: "door"}
		var ctx fasthttp.RequestCtx
		guesses := 0
		for began := time.Now(); time.Since(began) < time.Minute && guesses < 1000; guesses++ {
			try := l.TryPassword(&ctx, who, time.Second)
			testkit.Equal(t, "refused", try.Verdict.Refused(), false)
			time.Sleep(try.Delay)
		}
		// The expected number is five guesses a second, plus the guesses that the rule by address allows.
		if guesses < 300 || guesses > 320 {
			t.Errorf("%d guesses in a minute, want about 315", guesses)
		}
		for range 10 {
			l.TryPassword(&ctx, who, time.Second)
		}
		testkit.Equal(t, "one that would wait too long is refused", l.TryPassword(&ctx, who, time.Second).Verdict.Refused(), true)
	})
}

func TestWaitingForTheLimitGivesAGuesserNoMoreAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, nil)
		who := Who{Address: netip.MustParseAddr("203.0.113.1"), Forwarded: true}
		var ctx fasthttp.RequestCtx
		guesses := 0
		for began := time.Now(); time.Since(began) < time.Minute && guesses < 1000; guesses++ {
			testkit.Equal(t, "refused", l.AdmitLookUp(&ctx, who).Refused(), false)
			l.Charge(NotFound, who)
		}
		// The expected number is the default rule's burst, plus the tokens that its bucket gains in a minute.
		if guesses < 259 || guesses > 262 {
			t.Errorf("%d guesses in a minute, want about 260", guesses)
		}
	})
}

func TestTheVisitsThatWaitForALimitAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, nil)
		for range maxSleepers {
			go l.Sleep(time.Second)
		}
		synctest.Wait()
		testkit.Equal(t, "one more may wait", l.Sleep(time.Second), false)
		testkit.Equal(t, "one that need not wait passes", l.Sleep(0), true)
		time.Sleep(2 * time.Second)
		testkit.Equal(t, "a later one may wait", l.Sleep(time.Second), true)
	})
}
