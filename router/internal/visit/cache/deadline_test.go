package cache

import (
	"testing"
	"testing/synctest"
	"time"

	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestEveryFetchGetsNearlyTheFullTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d deadlines
		first := d.next()
		testkit.Equal(t, "shared", d.next() == first, true)
		for range 2 * wire.ReadTimeout / time.Millisecond {
			end, _ := d.next().Deadline()
			if left := time.Until(end); left > wire.ReadTimeout || left <= wire.ReadTimeout-deadlineSharedFor {
				t.Fatalf("a fetch has %v", left)
			}
			time.Sleep(time.Millisecond)
		}
		testkit.Equal(t, "the first has ended", first.Err() != nil, true)
	})
}
