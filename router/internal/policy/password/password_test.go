package password

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"shortring/internal/testkit"
)

var salt = []byte("sixteen bytes...")

func TestMatches(t *testing.T) {
	hasher := NewHasher()
	stored, err := hasher.Hash("caf\u00e9", salt)
	testkit.Must(t, err)
	for typed, want := range map[string]bool{"cafe\u0301": true, "Caf\u00e9": false} {
		got, err := hasher.Matches(typed, stored)
		testkit.Must(t, err)
		testkit.Equal(t, typed, got, want)
	}
	// Other forms of hash are refused. In particular, a stored hash must not be able to set its own cost parameters.
	for _, other := range []string{"", "caf\u00e9", strings.Replace(stored, "m=19456", "m=99999999", 1), header + "short$"} {
		if got, err := hasher.Matches("caf\u00e9", other); got || !errors.Is(err, errUnknownHash) {
			t.Errorf("against %q: %v, %v", other, got, err)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	hasher := NewHasher()
	testkit.Equal(t, "places to wait", cap(hasher.writes)-cap(hasher.running), maxWaiting)
	// Take every slot for running, and every slot for writes except one.
	for range cap(hasher.running) {
		hasher.running <- struct{}{}
	}
	for range cap(hasher.writes) - 1 {
		hasher.writes <- struct{}{}
	}
	var last sync.WaitGroup
	last.Go(func() {
		_, err := hasher.Hash("waits", salt)
		testkit.Equal(t, "error of the last to wait", err, nil)
	})
	testkit.Eventually(t, "it waits", func() bool { return len(hasher.writes) == cap(hasher.writes) })
	_, err := hasher.Hash("one too many", salt)
	testkit.Equal(t, "error of the next", err, ErrBusy)

	<-hasher.running
	last.Wait()
	_, err = hasher.Hash("there is room again", salt)
	testkit.Must(t, err)
}
