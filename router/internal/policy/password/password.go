// Package password hashes and checks the passwords of links, with argon2id.
//
// A hash takes 19 MiB and tens of milliseconds, so few run at a time and few may
// wait. The rest are refused at once, and redirects keep at least half of the cores.
// Writes, first tries and further tries each have their own places to wait, so that a flood of one keeps no other out.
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
	// The cost is OWASP's least. It is written into each hash, so that a later one can be told apart.
	memoryKiB = 19 << 10
	passes    = 2
	header    = "$argon2id$v=19$m=19456,t=2,p=1$"

	// SaltBytes is the length of a salt.
	SaltBytes = 16
	keyBytes  = 32

	maxRunning = 4
	// maxWaiting bounds the writes that wait, and apart from them the further tries.
	maxWaiting = 32
	// maxFirstTries bounds the first tries that wait or run. One core works them off in about 10 s.
	maxFirstTries = 256
)

// ErrBusy means that too many passwords are waiting.
var ErrBusy = errors.New("too many passwords are being checked")

var errUnknownHash = errors.New("is no argon2id hash of shortring's")

// Hasher is safe for concurrent use.
type Hasher struct {
	running chan struct{}
	// writes and furtherTries hold a place for each hash of their kind that waits or runs.
	writes, furtherTries chan struct{}

	mu sync.Mutex
	// firstTries holds the origins that have a first try waiting or running.
	firstTries map[Origin]bool
}

// Origin is where a first try comes from. Each has one place among the first tries.
type Origin struct {
	Range netip.Prefix
	// Link is set if the range stands for many visitors, who then have a place for each link.
	Link string
}

// NewHasher returns an idle one.
func NewHasher() *Hasher {
	running := min(maxRunning, max(1, runtime.GOMAXPROCS(0)/2))
	return &Hasher{
		running: make(chan struct{}, running), firstTries: map[Origin]bool{},
		writes: make(chan struct{}, running+maxWaiting), furtherTries: make(chan struct{}, running+maxWaiting),
	}
}

// Hash returns a password's stored form.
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
	// Keyboards differ in how they encode accents.
	key := argon2.IDKey([]byte(norm.NFC.String(password)), salt, passes, memoryKiB, 1, keyBytes)
	return header + base64.RawStdEncoding.EncodeToString(salt) + "$" + base64.RawStdEncoding.EncodeToString(key)
}

// Matches reports whether a password is the one that was stored.
func (h *Hasher) Matches(password, stored string) (bool, error) {
	select {
	case h.furtherTries <- struct{}{}:
		defer func() { <-h.furtherTries }()
		return h.compare(password, stored)
	default:
		return false, ErrBusy
	}
}

// MatchesFirst is Matches for a visitor who is not known to have guessed wrong.
func (h *Hasher) MatchesFirst(password, stored string, from Origin) (bool, error) {
	if !h.admitFirst(from) {
		return h.Matches(password, stored)
	}
	defer h.dismissFirst(from)
	return h.compare(password, stored)
}

func (h *Hasher) admitFirst(from Origin) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.firstTries[from] || len(h.firstTries) >= maxFirstTries {
		return false
	}
	h.firstTries[from] = true
	return true
}

func (h *Hasher) dismissFirst(from Origin) {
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

// Known reports whether a text has the form of a hash of ours.
func Known(stored string) bool {
	_, err := saltOf(stored)
	key, keyErr := base64.RawStdEncoding.Strict().DecodeString(stored[strings.LastIndexByte(stored, '$')+1:])
	return err == nil && keyErr == nil && len(key) == keyBytes && strings.Count(stored, "$") == strings.Count(header, "$")+1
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
