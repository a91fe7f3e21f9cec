package admission

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"shortring/internal/testkit"
)

func TestBulkCallsSlowDownOnlyWhileBusyWithVisits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		visits := 0.0
		turns := newTurns(func() float64 { return visits })
		take := func() (release func(), waited time.Duration) {
			t.Helper()
			began := time.Now()
			release, err := turns.take(t.Context(), "ann", true)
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
		_, err := turns.take(t.Context(), "ann", true)
		testkit.Equal(t, "one that never gets its turn is refused", errors.Is(err, ErrShed), true)
		second()
		time.Sleep(CallTimeout)
	})
}

func TestWritesAreShedSoonerWhileBusyWithVisits(t *testing.T) {
	for _, c := range []struct {
		visits           float64
		running, waiting int
	}{{0, parallelWrites, parallelWrites}, {2 * busyVisits, parallelBusyWrites, maxBusyWaiting}} {
		synctest.Test(t, func(t *testing.T) {
			const flood = 3000
			turns := newTurns(func() float64 { return c.visits })
			time.Sleep(time.Second)
			var running, shed atomic.Int64
			for range flood {
				go func() {
					if _, err := turns.take(t.Context(), "ann", false); err == nil {
						running.Add(1)
					} else if errors.Is(err, ErrShed) {
						shed.Add(1)
					}
				}()
			}
			time.Sleep(2 * shedPause)
			testkit.Equal(t, "running", int(running.Load()), c.running)
			testkit.Equal(t, "shed at once", int(shed.Load()), flood-c.running-c.waiting)
			time.Sleep(CallTimeout)
			testkit.Equal(t, "shed in the end", int(shed.Load()), flood-c.running)
		})
	}
}

func TestOneUsersFloodOfWritesLeavesRoomForAnothers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := newTurns(func() float64 { return 0 })
		write := func(user string) error {
			release, err := turns.take(t.Context(), user, false)
			if err == nil {
				time.Sleep(time.Second)
				release()
			}
			return err
		}
		for range 3 * parallelWrites {
			go write("ann") //nolint:errcheck // A third of these writes are expected to be refused.
		}
		synctest.Wait()
		testkit.Must(t, write("bob"))
		time.Sleep(CallTimeout)
	})
}
