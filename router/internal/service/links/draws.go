package links

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"math/rand/v2"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
)

const (
	// fixedDraws is how many draws come from the keyed hash. Each reusable link
	// that was deleted holds one for ever, so later draws are random.
	fixedDraws = 64

	maxDraws = fixedDraws + 32

	// longKeyBytes is a prefix and 125 random bits.
	longKeyBytes = 22
)

// draws gives the numbers that a call's keys are spelled from. Calls that must
// make one link between them draw the same numbers, and so meet at one key,
// with no table of past calls. The zero value draws at random.
type draws struct {
	seed []byte
	// long asks for keys that cannot be guessed.
	long bool
	// label is that of the keys' domain.
	label string
}

func (d draws) nth(n int) uint64 {
	return d.part(n, 0)
}

func (d draws) part(n, part int) uint64 {
	if d.seed == nil || n >= fixedDraws {
		return rand.Uint64() // ChaCha8, seeded by the system
	}
	return binary.BigEndian.Uint64(keyedHash(d.seed, string(rune(n)))[8*part:])
}

func (d draws) key(prefix byte, n int) string {
	key := ring.Generate(prefix, d.nth(n))
	for part := 1; d.long && len(key) < longKeyBytes; part++ {
		key += ring.Generate(prefix, d.part(n, part))[1:]
	}
	return link.Stored(key[:min(len(key), longKeyBytes)], d.label)
}

// keys yields the keys of the first count draws, less any that is reserved.
func (d draws) keys(prefix byte, count int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for n := range count {
			if key := d.key(prefix, n); !link.Reserved(key) && !yield(key) {
				return
			}
		}
	}
}

// planDraws returns a call's request id and its draws. Under an idempotency key
// the id's upper half stands for that key and its lower half for the fields, so
// that a key used again for something else is noticed.
func planDraws(hashKey []byte, asked link.Record, idempotencyKey string, reuse bool) (link.RequestID, draws) {
	id := link.RequestID(rand.Uint64())
	if idempotencyKey == "" && !reuse {
		return id, draws{}
	}
	settings := asked.Fingerprint()
	fields := []string{"fields", asked.Owner, asked.Key, asked.URL, settings.Expires, settings.Title, settings.Options}
	ofFields := keyedHash(hashKey, append(fields, settings.Rest...)...)
	ofKey := keyedHash(hashKey, "idempotency", asked.Owner, idempotencyKey)

	if idempotencyKey != "" {
		id = link.RequestID(binary.BigEndian.Uint32(ofKey))<<32 | link.RequestID(binary.BigEndian.Uint32(ofFields))
	}
	if reuse {
		return id, draws{seed: ofFields}
	}
	return id, draws{seed: ofKey}
}

func sameIdempotencyKey(a, b link.RequestID) bool {
	return a>>32 == b>>32
}

func keyedHash(key []byte, parts ...string) []byte {
	var message []byte
	for _, part := range parts {
		message = wire.AppendField(message, part)
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}
