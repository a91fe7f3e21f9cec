package password

import (
	"crypto/rand"
	"encoding/base64"
	"sync"
)

// maxInLane limits the passwords that wait or run in one lane. One core checks this many in about 3 s.
const maxInLane = 64

// Standing says what is known of the sender of a sign-in. Each standing has a lane of its own.
type Standing int

// The standings of a sender.
const (
	// Suspect is a sender whose address has lately guessed wrong several times.
	Suspect Standing = iota
	// Unknown is a sender of whom nothing is known.
	Unknown
	// Returning is a browser or an address that has signed in under the same name before.
	Returning

	standings
)

// lane is a queue that sends only a few of its passwords to the hasher at a time. However long one lane is, a password
// in another waits behind only those few.
type lane struct {
	// waiting and ahead are semaphores, for all the lane's passwords and for those that have been sent to the hasher.
	waiting, ahead chan struct{}
}

func newLane(running int) lane {
	return lane{waiting: make(chan struct{}, maxInLane), ahead: make(chan struct{}, running)}
}

// run calls work in its turn, or returns ErrBusy at once if the lane is full.
func (l lane) run(work func() error) error {
	select {
	case l.waiting <- struct{}{}:
		defer func() { <-l.waiting }()
	default:
		return ErrBusy
	}
	l.ahead <- struct{}{}
	defer func() { <-l.ahead }()
	return work()
}

// MatchesSignIn reports whether a user's password matches a stored hash. It returns ErrBusy if too many sign-ins of the
// same standing are waiting.
func (h *Hasher) MatchesSignIn(password, stored string, standing Standing) (matches bool, err error) {
	err = h.signIns[standing].run(func() (err error) {
		matches, err = h.compare(password, stored)
		return err
	})
	return matches, err
}

// HashForSignIn returns the form in which a user's password is stored, with a random salt. It returns ErrBusy if too
// many are waiting.
func (h *Hasher) HashForSignIn(password string) (hash string, err error) {
	err = h.newPasswords.run(func() error {
		hash = h.hash(password, randomBytes(SaltBytes))
		return nil
	})
	return hash, err
}

// Decoy returns a hash that no password is known to match, and that takes as long to check as any other.
var Decoy = sync.OnceValue(func() string {
	encode := base64.RawStdEncoding.EncodeToString
	return header + encode(randomBytes(SaltBytes)) + "$" + encode(randomBytes(keyBytes))
})

func randomBytes(count int) []byte {
	bytes := make([]byte, count)
	_, _ = rand.Read(bytes) // It never fails.
	return bytes
}
