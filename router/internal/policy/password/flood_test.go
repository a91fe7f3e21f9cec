package password

import (
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"shortring/internal/testkit"
)

func TestAFirstTryGetsPastAFloodOfOthers(t *testing.T) {
	hasher := NewHasher()
	stored, err := hasher.Hash("right", salt)
	testkit.Must(t, err)
	guesser := Origin{Range: netip.MustParsePrefix("192.0.2.1/32")}
	visitor := Origin{Range: netip.MustParsePrefix("192.0.2.2/32")}
	hasher.acquireFirstTry(guesser)
	for range cap(hasher.furtherTries) {
		hasher.furtherTries <- struct{}{}
	}
	_, err = hasher.Hash("a write", salt)
	testkit.Must(t, err)
	for range cap(hasher.writes) {
		hasher.writes <- struct{}{}
	}

	_, err = hasher.Matches("wrong", stored)
	testkit.Equal(t, "the error of a further try", err, ErrBusy)
	_, err = hasher.MatchesFirst("wrong", stored, guesser)
	testkit.Equal(t, "the error of an origin that has its place already", err, ErrBusy)
	right, err := hasher.MatchesFirst("right", stored, visitor)
	testkit.Must(t, err)
	testkit.Equal(t, "the visitor gets in", right, true)
}

func TestAQueueIsBoundedAndDelaysNoOtherQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queues Lines
		guesser := Visitor{Link: "door"}
		leave, err := queues.Enter(guesser, time.Second)
		testkit.Must(t, err)
		var waiting sync.WaitGroup
		for range maxInQueue {
			waiting.Go(func() {
				_, err := queues.Enter(guesser, time.Second)
				testkit.Equal(t, "the error after too long a wait", err, ErrBusy)
			})
		}
		synctest.Wait()
		began := time.Now()
		_, err = queues.Enter(guesser, time.Second)
		testkit.Equal(t, "the error of one too many", err, ErrBusy)
		leaveOther, err := queues.Enter(Visitor{Link: "another door"}, time.Second)
		testkit.Must(t, err)
		testkit.Equal(t, "the wait of both", time.Since(began), 0)

		waiting.Wait()
		leave()
		leaveOther()
		testkit.Equal(t, "lines and tries that are left", len(queues.queues)+queues.waiting, 0)
	})
}
