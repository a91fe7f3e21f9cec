// Package cursor turns a place in a list into text that tells its holder nothing.
//
// A list may stop at a link that its caller may not see, so the place is encrypted,
// and padded to one length. The key derives from the catalog's secret, which every
// router has and which never changes.
package cursor

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
)

// mark begins every cursor, so that none starts with "-" and looks like a flag.
const mark = "c"

// ErrInvalid refuses text that was not sealed for this user and this kind of list.
var ErrInvalid = api.FieldErrorf(http.StatusBadRequest, "cursor",
	"is not one that a list returned to you for this call and in this order; begin again without it")

// Place is where a list goes on. Each kind of list gives the numbers its own meaning.
type Place struct {
	Numbers [3]int64
	// Key has at most MaxKeyBytes bytes.
	Key string
}

// MaxKeyBytes has room for any stored key, and for one more character after it.
const MaxKeyBytes = link.MaxStoredBytes + 4

// padded is the form that is encrypted. All its fields have a fixed size.
type padded struct {
	Numbers   [3]int64
	KeyLength uint8
	Key       [MaxKeyBytes]byte
}

// Scope says whose cursors these are, and for which list. A cursor opens only in the scope that sealed it.
type Scope struct {
	// Secret is the catalog's HashKey.
	Secret []byte
	// User is an id, so that all tokens of a user share their cursors.
	User string
	Kind string
}

// Seal returns the cursor for a place. No two calls return the same text.
func (s Scope) Seal(place Place) string {
	content := padded{Numbers: place.Numbers}
	content.KeyLength = uint8(copy(content.Key[:], place.Key))
	plain, _ := binary.Append(nil, binary.BigEndian, content) // It fails only for a type with no fixed size.
	return mark + base64.RawURLEncoding.EncodeToString(s.cipher().Seal(nil, nil, plain, []byte(s.Kind)))
}

// Open returns the place that a cursor stands for, or ErrInvalid.
func (s Scope) Open(text string) (Place, error) {
	encoded, marked := strings.CutPrefix(text, mark)
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if !marked || err != nil {
		return Place{}, ErrInvalid
	}
	plain, err := s.cipher().Open(nil, nil, sealed, []byte(s.Kind))
	if err != nil {
		return Place{}, ErrInvalid
	}
	var content padded
	_, err = binary.Decode(plain, binary.BigEndian, &content)
	if err != nil || content.KeyLength > MaxKeyBytes {
		return Place{}, ErrInvalid
	}
	return Place{Numbers: content.Numbers, Key: string(content.Key[:content.KeyLength])}, nil
}

// cipher uses a key of the user's own. The calls in it fail only for other sizes of key.
func (s Scope) cipher() cipher.AEAD {
	key, _ := hkdf.Key(sha256.New, s.Secret, nil, "cursor "+s.User, 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
