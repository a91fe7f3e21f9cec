// Package cursor turns a position in a list into an opaque string, from which the holder can learn nothing.
//
// A page may stop at a link that its caller may not see, so the position is encrypted, and padded to a fixed length.
// The encryption key derives from the catalog's secret, which every router has and which never changes.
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

// leadingLetter begins every cursor, so that no cursor starts with "-" and looks like a command-line flag.
const leadingLetter = "c"

// ErrInvalid is the error for text that is not a cursor made for this user and this kind of list.
var ErrInvalid = api.FieldErrorf(http.StatusBadRequest, "cursor",
	"is not one that a list returned to you for this call and in this order; begin again without it")

// Numbers are part of a Place. Each kind of list gives them its own meaning.
type Numbers [7]int64

// Place is the position at which a list continues.
type Place struct {
	Numbers Numbers
	// Key has at most MaxKeyBytes bytes.
	Key string
}

// MaxKeyBytes limits Place.Key. It has room for any stored key, followed by one more character of up to 4 bytes.
const MaxKeyBytes = link.MaxStoredBytes + 4

// padded is the form of a Place that is encrypted. All its fields have a fixed size, so that the length of a cursor
// does not reveal the length of its key.
type padded struct {
	Numbers   Numbers
	KeyLength uint8
	Key       [MaxKeyBytes]byte
}

// Scope names the user and the kind of list that a cursor is for. A cursor can be opened only with the scope that
// sealed it.
type Scope struct {
	// Secret is the catalog's HashKey.
	Secret []byte
	// User is the user's id, so that a cursor works with any of that user's tokens.
	User string
	Kind string
}

// Seal encrypts a place into a cursor. It uses a random nonce, so no two calls return the same text.
func (s Scope) Seal(place Place) string {
	content := padded{Numbers: place.Numbers}
	content.KeyLength = uint8(copy(content.Key[:], place.Key))
	// Append fails only for a type that has no fixed size.
	plain, _ := binary.Append(nil, binary.BigEndian, content)
	return leadingLetter + base64.RawURLEncoding.EncodeToString(s.cipher().Seal(nil, nil, plain, []byte(s.Kind)))
}

// Open returns the place that a cursor stands for, or ErrInvalid.
func (s Scope) Open(text string) (Place, error) {
	encoded, hasLetter := strings.CutPrefix(text, leadingLetter)
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if !hasLetter || err != nil {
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

// cipher returns AES-GCM with a key that is derived for this user. The errors are ignored because these calls fail only
// for an invalid key size.
func (s Scope) cipher() cipher.AEAD {
	key, _ := hkdf.Key(sha256.New, s.Secret, nil, "cursor "+s.User, 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
