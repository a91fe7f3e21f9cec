package redirect

import (
	"bytes"
	"sync"

	"shortring/internal/link"
)

const (
	// afterKey is what clings to a link in a sentence, and can end no key.
	afterKey = "/,;:!?)]}>'\"* \u00a0’”»…。、，！？）"

	// maxPathBytes is the longest key, decomposed and then escaped, with room to spare.
	maxPathBytes = 16 * link.MaxKeyBytes
)

// typedKey is a key as a visitor typed or pasted it.
type typedKey struct {
	// whole still has the punctuation at its end, and exact does not.
	whole, exact []byte
	// mayBeKey says that a link could have had one of its readings.
	mayBeKey bool
	// The buffers are pooled, so that a visit allocates nothing.
	unescaped, lowered []byte
}

var typedKeys = sync.Pool{New: func() any { return new(typedKey) }}

func newTypedKey(path []byte) *typedKey {
	typed, _ := typedKeys.Get().(*typedKey)
	typed.mayBeKey = false
	typed.read(path)
	return typed
}

func (t *typedKey) read(path []byte) {
	if len(path) > maxPathBytes {
		path = nil
	}
	t.unescaped = link.AppendUnescaped(t.unescaped[:0], path)
	t.whole = link.NFC(t.unescaped)
	t.exact = bytes.TrimRight(t.whole, afterKey)
}

func (t *typedKey) release() {
	typedKeys.Put(t)
}

// cutPreviewMark removes a final "+", and reports whether there was one.
func (t *typedKey) cutPreviewMark() (found bool) {
	t.exact, found = bytes.CutSuffix(bytes.TrimRight(t.exact, "."+afterKey), []byte("+"))
	t.exact = bytes.TrimRight(t.exact, "/")
	return found
}

// readings yields the keys that the visitor may have meant, likeliest first.
func (t *typedKey) readings(yield func(key []byte) bool) {
	// A final dot may be part of a key, or the end of a sentence.
	withAndWithoutDot := func(key []byte) bool {
		if !yield(key) {
			return false
		}
		bare := bytes.TrimRight(key, "."+afterKey)
		return len(bare) == len(key) || yield(bare)
	}
	if !withAndWithoutDot(t.exact) {
		return
	}
	if t.lowered = link.AppendLower(t.lowered[:0], t.exact); !bytes.Equal(t.lowered, t.exact) {
		withAndWithoutDot(t.lowered)
	}
}

// spellings is readings for the start of a path. No sentence ends there, so its punctuation is part of the path.
func (t *typedKey) spellings(yield func(key []byte) bool) {
	if !yield(t.whole) {
		return
	}
	if t.lowered = link.AppendLower(t.lowered[:0], t.whole); !bytes.Equal(t.lowered, t.whole) {
		yield(t.lowered)
	}
}
