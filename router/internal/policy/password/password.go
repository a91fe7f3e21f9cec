// Package password hashes and checks the passwords of links and of users, with argon2id.
//
// A hash takes 19 MiB and tens of milliseconds, so only a few run at a time, which leaves redirects at least half of
// the cores. A limited number may wait, and the rest are refused at once.
//
// There are three kinds of work: writes, which set a link's password; first tries, by visitors who are not known to
// have guessed wrong; and all further tries. Each kind has its own limit on waiting, so that a flood of one kind does
// not lock out the others. The passwords of users wait in further lanes, for the same reason.
package password

import (
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"net/netip"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

const (
	// These cost parameters are the minimum that OWASP recommends. Each stored hash names them in its header, so that a
	// hash with other parameters can be recognised.
	memoryKiB = 19 << 10
	passes    = 2
	header    = "$argon2id$v=19$m=19456,t=2,p=1$"

	// SaltBytes is the length of a salt.
	SaltBytes = 16
	keyBytes  = 32

	// maxRunning limits the hashes that are computed at the same time, however many cores there are.
	maxRunning = 4
	// maxWaiting limits the writes that wait. The further tries that wait have a separate limit of the same size.
	maxWaiting = 32
	// maxFirstTries limits the first tries that wait or run. One core checks this many in about 10 s.
	maxFirstTries = 256
)

// ErrBusy means that too many passwords are waiting to be hashed or checked.
var ErrBusy = errors.New("too many passwords are being checked")

var errUnknownHash = errors.New("is no argon2id hash of shortring's")

// Hasher hashes and checks passwords within the limits on concurrency. It is safe for concurrent use.
type Hasher struct {
	// running is a semaphore with one slot for each hash that may be computed at a time.
	running chan struct{}
	// writes and furtherTries are semaphores. Each hash of their kind holds a slot while it waits or runs.
	writes, furtherTries chan struct{}

	mu sync.Mutex
	// firstTries holds the origins that have a first try waiting or running.
	firstTries map[Origin]bool

	// signIns has a lane for each Standing, and newPasswords is the lane of the passwords that users set.
	signIns      [standings]lane
	newPasswords lane
}

// Origin is where a first try comes from. Each origin may have only one first try waiting or running.
type Origin struct {
	Range netip.Prefix
	// Link is set if many visitors share the range. The range may then have one first try for each link.
	Link string
}

// NewHasher returns a Hasher that uses at most half of the cores, but at least one.
func NewHasher() *Hasher {
	running := min(maxRunning, max(1, runtime.GOMAXPROCS(0)/2))
	h := &Hasher{
		running: make(chan struct{}, running), firstTries: map[Origin]bool{},
		writes: make(chan struct{}, running+maxWaiting), furtherTries: make(chan struct{}, running+maxWaiting),
		newPasswords: newLane(running),
	}
	for standing := range h.signIns {
		h.signIns[standing] = newLane(running)
	}
	return h
}

// Hash returns the form in which a password is stored. It returns ErrBusy if too many writes are waiting.
func (h *Hasher) Hash(password string, salt []byte) (string, error) {
	select {
	case h.writes <- struct{}{}:
		defer func() { <-h.writes }()
		return h.hash(password, salt), nil
	default:
		return "", ErrBusy
	}
}

func (h *Hasher) hash(password string, salt []byte) string {
	h.running <- struct{}{}
	defer func() { <-h.running }()
	// The password is normalized because keyboards differ in how they encode accents.
	key := argon2.IDKey([]byte(norm.NFC.String(password)), salt, passes, memoryKiB, 1, keyBytes)
	return header + base64.RawStdEncoding.EncodeToString(salt) + "$" + base64.RawStdEncoding.EncodeToString(key)
}

// Matches reports whether a password matches a stored hash. It returns ErrBusy if too many tries are waiting.
func (h *Hasher) Matches(password, stored string) (bool, error) {
	select {
	case h.furtherTries <- struct{}{}:
		defer func() { <-h.furtherTries }()
		return h.compare(password, stored)
	default:
		return false, ErrBusy
	}
}

// MatchesFirst is like Matches, for a visitor who is not known to have guessed wrong. The try uses a slot that is
// reserved for first tries. If its origin cannot get one, it is treated as a further try.
func (h *Hasher) MatchesFirst(password, stored string, from Origin) (bool, error) {
	if !h.acquireFirstTry(from) {
		return h.Matches(password, stored)
	}
	defer h.releaseFirstTry(from)
	return h.compare(password, stored)
}

// acquireFirstTry takes a first-try slot for the origin. It returns false if the origin already has one, or if none is
// free.
func (h *Hasher) acquireFirstTry(from Origin) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.firstTries[from] || len(h.firstTries) >= maxFirstTries {
		return false
	}
	h.firstTries[from] = true
	return true
}

func (h *Hasher) releaseFirstTry(from Origin) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.firstTries, from)
}

func (h *Hasher) compare(password, stored string) (bool, error) {
	salt, err := saltOf(stored)
	if err != nil {
		return false, err
	}
	return subtle.ConstantTimeCompare([]byte(h.hash(password, salt)), []byte(stored)) == 1, nil
}

// Known reports whether a text has the form of a hash that this package makes.
func Known(stored string) bool {
	_, err := saltOf(stored)
	key, keyErr := base64.RawStdEncoding.Strict().DecodeString(stored[strings.LastIndexByte(stored, '$')+1:])
	return err == nil && keyErr == nil && len(key) == keyBytes &&
		strings.Count(stored, "$") == strings.Count(header, "$")+1
}

func saltOf(stored string) ([]byte, error) {
	rest, known := strings.CutPrefix(stored, header)
	text, _, _ := strings.Cut(rest, "$")
	salt, err := base64.RawStdEncoding.DecodeString(text)
	if !known || err != nil || len(salt) != SaltBytes {
		return nil, errUnknownHash
	}
	return salt, nil
}
