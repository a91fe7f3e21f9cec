package password

import (
	"sync"
	"testing"

	"shortring/internal/testkit"
)

func TestASignInGetsPastAFloodInAnotherLane(t *testing.T) {
	hasher := NewHasher()
	stored, err := hasher.HashForSignIn("right")
	testkit.Must(t, err)
	suspects := hasher.signIns[Suspect]
	release := make(chan struct{})
	var flood sync.WaitGroup
	for range maxInLane {
		flood.Go(func() {
			testkit.Must(t, suspects.run(func() error {
				<-release
				return nil
			}))
		})
	}
	testkit.Eventually(t, "the lane is full", func() bool { return len(suspects.waiting) == maxInLane })
	_, err = hasher.MatchesSignIn("right", stored, Suspect)
	testkit.Equal(t, "the error of one too many", err, ErrBusy)
	right, err := hasher.MatchesSignIn("right", stored, Unknown)
	testkit.Must(t, err)
	testkit.Equal(t, "the sign-in gets in", right, true)
	close(release)
	flood.Wait()
}

func TestTheDecoyIsCheckedLikeAnyHash(t *testing.T) {
	testkit.Equal(t, "it has the parameters of a real hash", Known(Decoy()), true)
	right, err := NewHasher().MatchesSignIn("", Decoy(), Unknown)
	testkit.Must(t, err)
	testkit.Equal(t, "it matches", right, false)
}
