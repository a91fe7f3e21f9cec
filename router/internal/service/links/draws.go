package links

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
)

const (
	// deterministicDraws is how many of a call's draws come from the keyed hash. Later draws are random, because each
	// reusable link that was deleted occupies one of the deterministic keys for ever, so those can run out.
	deterministicDraws = 64

	// maxDraws is how many keys a create tries in one prefix before it fails.
	maxDraws = deterministicDraws + 32

	// collisionsPerLength is how many keys of one length may be taken before a create draws longer keys. At a length
	// that is 1% full, one key in a million is longer than was asked for. A length that is full costs a create only
	// this many refused writes.
	collisionsPerLength = 3

	// charactersPerNumber is how many characters of a key are made from one number of 64 bits. There are far more such
	// numbers than the 62^6 texts of that length, so no key is measurably more likely than another.
	charactersPerNumber = 6
)

// draws is the sequence of numbers from which a call's generated keys are made. Calls that must result in a single
// link, such as a create and its retry, have the same seed. They therefore try the same keys in the same order and find
// each other's link, with no table of past calls. The zero value draws at random.
type draws struct {
	seed []byte
	// label is the label of the domain that the keys are on.
	label string
	// first holds the first draw, or is nil if that has to be computed.
	first *draw
}

// draw holds the random numbers for one key. Each number gives charactersPerNumber characters, so four are enough for
// the longest key.
type draw [4]uint64

// nth returns the nth draw.
func (d draws) nth(n int) (numbers draw) {
	if n == 0 && d.first != nil {
		return *d.first
	}
	if d.seed == nil || n >= deterministicDraws {
		// The generator is ChaCha8, seeded by the operating system, so its output cannot be predicted.
		return draw{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}
	}
	hash := keyedHash(d.seed, string(rune(n)))
	for i := range numbers {
		numbers[i] = binary.BigEndian.Uint64(hash[8*i:])
	}
	return numbers
}

// withFirstDrawCached returns draws that compute the first draw only once, for a search that needs it in many shapes.
func (d draws) withFirstDrawCached() draws {
	d.first = new(d.nth(0))
	return d
}

// key returns the key of the given shape that the draw makes in a prefix.
func (d draw) key(prefix byte, shape link.KeyShape) string {
	alphabet := ring.Alphabet
	if shape.Readable {
		alphabet = link.ReadableAlphabet
	}
	key := [link.MaxKeyLength]byte{prefix}
	for i := range shape.Length - 1 {
		number := &d[i/charactersPerNumber]
		key[1+i] = alphabet[*number%uint64(len(alphabet))]
		*number /= uint64(len(alphabet))
	}
	return string(key[:shape.Length])
}

// keySequence is the sequence of keys that a creation tries in one prefix. Its keys grow by one character whenever
// collisionsPerLength of them were taken. Nothing stores that a length is crowded: a key stays taken for ever, so a
// retry meets the same collisions, and grows its keys at the same draw.
type keySequence struct {
	draws  draws
	prefix byte
	shape  link.KeyShape
	// drawn counts the keys drawn so far, and collisions counts those that were signs of a crowded length.
	drawn, collisions int
}

// next returns the next stored key that is not reserved. It returns false after maxDraws draws.
func (s *keySequence) next() (string, bool) {
	for s.drawn < maxDraws {
		shape := s.shape
		shape.Length = min(shape.Length+s.collisions/collisionsPerLength, link.MaxKeyLength)
		key := link.Stored(s.draws.nth(s.drawn).key(s.prefix, shape), s.draws.label)
		s.drawn++
		if !link.Reserved(key) {
			return key, true
		}
	}
	return "", false
}

// skip notes that the last key could not be used. crowded says that this is a sign that keys of its length are running
// out. The deterministic keys of the default shape never grow, because a retry may reach a router of the first
// release, which must draw the same keys.
func (s *keySequence) skip(crowded bool) {
	if crowded && (s.shape != link.DefaultKeyShape || s.drawn > deterministicDraws) {
		s.collisions++
	}
}

// planDraws returns a call's request id and its draws. With an idempotency key, the upper half of the id is a hash of
// that key and the lower half is a hash of the fields. That is how a create notices an idempotency key that is used
// again with other fields.
func planDraws(
	hashKey []byte, asked link.Record, shape askedShape, idempotencyKey string, reuse bool,
) (link.RequestID, draws) {
	id := link.RequestID(rand.Uint64())
	if idempotencyKey == "" && !reuse {
		return id, draws{}
	}
	settings := asked.Fingerprint()
	fields := []string{"fields", asked.Owner, asked.Key, asked.URL, settings.Expires, settings.Title, settings.Options}
	ofFields := keyedHash(hashKey, slices.Concat(fields, settings.Rest, shape.fingerprint(), teamFingerprint(asked.Team))...)
	ofKey := keyedHash(hashKey, "idempotency", asked.Owner, idempotencyKey)

	if idempotencyKey != "" {
		id = link.RequestID(binary.BigEndian.Uint32(ofKey))<<32 | link.RequestID(binary.BigEndian.Uint32(ofFields))
	}
	if reuse {
		return id, draws{seed: ofFields}
	}
	return id, draws{seed: ofKey}
}

// teamFingerprint returns what a link's team adds to the text from which keys are drawn. It is empty for no team, so
// that other links keep the keys that the first release draws.
func teamFingerprint(teamID string) []string {
	if teamID == "" {
		return nil
	}
	return []string{"\r" + teamID} // No other part of that text begins with this character.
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
