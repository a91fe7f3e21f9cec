// Package jsonrest keeps the rest of a JSON document: the members that the struct it is decoded into does not know.
//
// Nodes of two releases share stored data during an upgrade. With encoding/json alone, an older node that reads a
// value, changes it and writes it back would drop every member that a newer release has added. Unmarshal returns
// those members, and Marshal puts them back.
//
// Members are kept at any depth. If the value has changed in between, they go back by these rules:
//
//   - The members of a struct always go back, even if the struct is zero and its encoding was left out.
//   - The members under a map's key, or behind a pointer, go back only if that key or pointer is still there.
//   - The members of a slice's element go back only to an element whose known fields are all unchanged, wherever it
//     has moved. An element has no other identity, and another element must not inherit its members.
//
// A type that decodes itself, such as time.Time or json.RawMessage, is not looked into.
package jsonrest

import (
	"bytes"
	"encoding/json"
	"reflect"
	"sync"
)

// maxPooledBytes is the longest document after which a decoder is used again. A decoder keeps a buffer as long as
// the longest document that it has read, and the pool should not hold large ones.
const maxPooledBytes = 64 << 10

// Unknown holds the members of one document that its struct did not know. The zero value holds none.
// An Unknown never changes, so it may be copied and shared between goroutines.
type Unknown struct {
	root *node
}

// IsZero reports whether there are no unknown members.
func (u Unknown) IsZero() bool {
	return u.root == nil
}

// Unmarshal decodes data as json.Unmarshal does, and returns the members that T has no field for.
// A document that has no such members is read only once.
func Unmarshal[T any](data []byte, into *T) (Unknown, error) {
	if decodeStrictly(data, into) {
		return Unknown{}, nil
	}
	// The strict decoder does not say in a typed way why it failed, so the lenient one decides what is an error.
	if err := json.Unmarshal(data, into); err != nil {
		return Unknown{}, err
	}
	root, err := collect(data, reflect.TypeFor[T]())
	return Unknown{root: root}, err
}

// Marshal encodes a value as json.Marshal does, and puts the unknown members back.
func Marshal[T any](value *T, unknown Unknown) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return unknown.AddTo(encoded)
}

// AddTo puts the unknown members into an encoding of the type that they were read with. In each object they come
// after the known members, whose order stays the same. If there are none, AddTo returns its argument.
func (u Unknown) AddTo(encoded []byte) ([]byte, error) {
	return u.root.addTo(encoded)
}

// strictDecoder refuses unknown members. It is pooled, because a new decoder costs more than a short document does.
type strictDecoder struct {
	source  bytes.Reader
	decoder *json.Decoder
}

var strictDecoders = sync.Pool{New: func() any {
	strict := &strictDecoder{}
	strict.decoder = json.NewDecoder(&strict.source)
	strict.decoder.DisallowUnknownFields()
	return strict
}}

// decodeStrictly decodes data, and reports whether it was exactly one valid value with no unknown members.
func decodeStrictly[T any](data []byte, into *T) bool {
	strict, _ := strictDecoders.Get().(*strictDecoder)
	strict.source.Reset(data)
	start := strict.decoder.InputOffset()
	err := strict.decoder.Decode(into)
	if err != nil || strict.decoder.InputOffset()-start != int64(len(data)) {
		return false // The decoder holds an error or unread bytes, so it cannot be used again.
	}
	if len(data) <= maxPooledBytes {
		strict.source.Reset(nil)
		strictDecoders.Put(strict)
	}
	return true
}
