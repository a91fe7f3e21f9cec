package gate

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"shortring/internal/testkit"
)

func TestBulkCallsMakeWayOnlyWhileVisitsAreMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		visits := 0.0
		turns := newTurns(func() float64 { return visits })
		take := func() (release func(), waited time.Duration) {
			t.Helper()
			began := time.Now()
			release, err := turns.take(t.Context(), true)
			testkit.Must(t, err)
			return release, time.Since(began)
		}
		first, _ := take()
		second, waited := take()
		testkit.Equal(t, "the wait of a second call", waited, 0)
		first()
		second()

		time.Sleep(time.Second)
		visits += 2 * busyVisits
		first, _ = take()
		time.AfterFunc(visitWindow/2, first)
		second, waited = take()
		testkit.Equal(t, "its wait among many visits: the first call, and a rest", waited, visitWindow)
		_, err := turns.take(t.Context(), true)
		testkit.Equal(t, "one that never gets its turn is refused", errors.Is(err, ErrShed), true)
		second()
		time.Sleep(CallTimeout)
	})
}
