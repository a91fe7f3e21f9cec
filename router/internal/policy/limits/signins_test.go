package limits

import (
	"fmt"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"shortring/internal/testkit"
	"shortring/router/internal/policy/password"
)

func sender(format string, numbers ...any) Who {
	return Who{Address: netip.MustParseAddr(fmt.Sprintf(format, numbers...))}
}

// allows makes a wrong guess, and reports whether it would have been checked.
func (l *Limiter) allows(who Who, name string, isKnownBrowser bool) bool {
	_, err := l.TrySignIn(who, name, isKnownBrowser)
	return err == nil
}

func TestManyAddressesGetABoundedNumberOfGuessesAtAName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, nil)
		home := sender("192.0.2.1")
		l.TrustAddress(home, "ann")
		guessFrom := func(sites int) (checked int) {
			for i := range 5 * sites {
				if l.allows(sender("2001:db8:%x::1", i/5), "ann", false) {
					checked++
				}
			}
			return checked
		}
		guessFrom(20)
		try, err := l.TrySignIn(sender("192.0.2.2"), "ann", false)
		testkit.Must(t, err) // A new address gets in although the name's bucket is empty.
		try.Refund()

		guessFrom(1000)
		checked := 0
		for range 60 {
			time.Sleep(time.Minute)
			checked += guessFrom(1000)
			try, err := l.TrySignIn(home, "ann", false)
			testkit.Must(t, err)
			try.Refund()
		}
		testkit.Equal(t, "the guesses that are checked in an hour", checked, 180)
		testkit.Equal(t, "a known browser gets in", l.allows(sender("2001:db8:1::1"), "ann", true), true)
		testkit.Equal(t, "another name gets in", l.allows(sender("2001:db8:1::1"), "bob", false), true)
	})
}

func TestAKnownBrowserAndATrustedAddressHaveBoundsOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, nil)
		home := sender("192.0.2.1")
		l.TrustAddress(home, "ann")
		checked := 0
		for range 100 {
			if l.allows(home, "ann", true) {
				checked++
			}
		}
		testkit.Equal(t, "the guesses that are checked", checked, 20)
	})
}

func TestASiteThatGuessesAtManyNamesIsSlowedButNotLockedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := start(t, newRoot(), 1, nil)
		office := sender("192.0.2.1")
		began := time.Now()
		for i := range 130 {
			testkit.Equal(t, "a guess is checked", l.allows(office, fmt.Sprint(i), false), true)
		}
		testkit.Equal(t, "the time of the guesses", time.Since(began).Round(time.Second), 100*time.Second)
		try, err := l.TrySignIn(office, "colleague", false)
		testkit.Must(t, err)
		testkit.Equal(t, "the standing of the office", try.Standing, password.Suspect)
		try, err = l.TrySignIn(sender("192.0.2.2"), "visitor", false)
		testkit.Must(t, err)
		testkit.Equal(t, "the standing of another address", try.Standing, password.Unknown)

		var flood sync.WaitGroup
		for i := range 1000 {
			flood.Go(func() { l.allows(office, fmt.Sprint("at once ", i), false) })
		}
		synctest.Wait()
		testkit.Equal(t, "the tries that wait", l.signIns.delayed.Load(), 8)
		testkit.Equal(t, "a known browser in the office gets in", l.allows(office, "colleague", true), true)
		flood.Wait()
	})
}
