// Package password hashes and checks the passwords of links, with argon2id.
//
// A hash takes 19 MiB and tens of milliseconds, so few run at a time and few may
// wait. The rest are refused at once, and redirects keep at least half of the cores.
package password

import (
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"runtime"
	"strings"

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
	maxWaiting = 32
)

// ErrBusy means that too many passwords are waiting.
var ErrBusy = errors.New("too many passwords are being checked")

var errUnknownHash = errors.New("is no argon2id hash of shortring's")

// Hasher is safe for concurrent use.
type Hasher struct {
	admitted, running chan struct{}
}

// NewHasher returns an idle one.
func NewHasher() *Hasher {
	running := min(maxRunning, max(1, runtime.GOMAXPROCS(0)/2))
	return &Hasher{admitted: make(chan struct{}, running+maxWaiting), running: make(chan struct{}, running)}
}

// Hash returns a password's stored form.
func (h *Hasher) Hash(password string, salt []byte) (string, error) {
	select {
	case h.admitted <- struct{}{}:
	default:
		return "", ErrBusy
	}
	h.running <- struct{}{}
	defer func() { <-h.running; <-h.admitted }()
	// Keyboards differ in how they encode accents.
	key := argon2.IDKey([]byte(norm.NFC.String(password)), salt, passes, memoryKiB, 1, keyBytes)
	return header + base64.RawStdEncoding.EncodeToString(salt) + "$" + base64.RawStdEncoding.EncodeToString(key), nil
}

// Matches reports whether a password is the one that was stored.
func (h *Hasher) Matches(password, stored string) (bool, error) {
	salt, err := saltOf(stored)
	if err != nil {
		return false, err
	}
	hash, err := h.Hash(password, salt)
	return subtle.ConstantTimeCompare([]byte(hash), []byte(stored)) == 1, err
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
