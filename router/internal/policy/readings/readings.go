// Package readings lists the keys that a visit's path may mean, in the order in which they are tried.
//
// Visits follow this order to find their link, and creates follow it to see whose
// visits a new key would take. It does no I/O, and allocates nothing for a usual path.
package readings

import (
	"bytes"
	"sync"
	"unicode"

	"shortring/internal/link"
)

const (
	// afterKey is what clings to a link in a sentence, and can end no key.
	afterKey = "/,;:!?)]}>'\"* \u00a0’”»…。、，！？）"

	// maxPathBytes is the longest key, decomposed and then escaped, with room to spare.
	maxPathBytes = 16 * link.MaxKeyBytes
)

// Reading is one thing that a path may mean.
type Reading struct {
	// Key is good until the next reading. It may be one that no link can have.
	Key []byte
	// Preview says that the path asks for the preview of the key.
	Preview bool
	// Parent says that the key is only the start of the path, so its link answers only if it forwards paths.
	Parent bool
	// Rest is the path under a parent, as it was sent.
	Rest []byte
}

// Path is a path as a visitor typed or pasted it, less the first slash.
type Path struct {
	sent []byte
	// exact is unescaped, and has no punctuation at its end.
	exact []byte
	// The buffers are pooled, so that a visit allocates nothing.
	unescaped, parent, lowered []byte
}

var paths = sync.Pool{New: func() any { return new(Path) }}

// Of reads a path. The caller must release the result.
func Of(sent []byte) *Path {
	p, _ := paths.Get().(*Path)
	p.sent = sent
	p.unescaped = appendUnescaped(p.unescaped[:0], sent)
	p.exact = bytes.TrimRight(link.NFC(p.unescaped), afterKey)
	return p
}

// Release ends the use of the path and of its readings' keys.
func (p *Path) Release() {
	p.sent = nil
	paths.Put(p)
}

// AsksForPreview reports whether the path ends in the preview mark.
func (p *Path) AsksForPreview() bool {
	_, marked := p.withoutPreviewMark()
	return marked
}

// All yields the readings in order: first those that have capitals, as they were typed, and then all in lower case.
//
// A key with capitals must come before every key in lower case. Otherwise "abc+" or "abc/page" would take
// the visits of a link "aBc", and a create could not see that, since it cannot try every spelling.
func (p *Path) All(yield func(Reading) bool) {
	if len(p.exact) > 0 && !HasCapitals(p.exact) {
		p.asTyped(yield)
		return
	}
	for reading := range p.asTyped {
		if HasCapitals(reading.Key) && !yield(reading) {
			return
		}
	}
	for reading := range p.asTyped {
		if HasCapitals(reading.Key) {
			p.lowered = link.AppendLower(p.lowered[:0], reading.Key)
			reading.Key = p.lowered
		}
		if !yield(reading) {
			return
		}
	}
}

// HasCapitals reports whether a key differs from its lower-case form.
func HasCapitals(key []byte) bool {
	return bytes.ContainsFunc(key, func(r rune) bool { return unicode.ToLower(r) != r })
}

// asTyped yields the whole path, then the key that it previews, and then its parents.
func (p *Path) asTyped(yield func(Reading) bool) {
	if !withAndWithoutDot(Reading{Key: p.exact}, yield) {
		return
	}
	previewed, marked := p.withoutPreviewMark()
	if marked && !withAndWithoutDot(Reading{Key: previewed, Preview: true}, yield) {
		return
	}
	p.parents(yield)
}

// withAndWithoutDot yields both, since a final dot may be part of a key or the end of a sentence.
func withAndWithoutDot(reading Reading, yield func(Reading) bool) (more bool) {
	if !yield(reading) {
		return false
	}
	whole := len(reading.Key)
	reading.Key = bytes.TrimRight(reading.Key, "."+afterKey)
	return len(reading.Key) == whole || yield(reading)
}

func (p *Path) withoutPreviewMark() (key []byte, marked bool) {
	key, marked = bytes.CutSuffix(bytes.TrimRight(p.exact, "."+afterKey), []byte("+"))
	return bytes.TrimRight(key, "/"), marked
}

// parents yields the path's leading segments, the most first. No sentence ends there, so they keep their punctuation.
func (p *Path) parents(yield func(Reading) bool) {
	var ends [link.MaxSegments]int
	count := 0
	for i := 0; i < len(p.sent) && count < len(ends); i++ {
		if p.sent[i] == '/' {
			ends[count] = i
			count++
		}
	}
	for count--; count >= 0; count-- {
		end := ends[count]
		p.parent = appendUnescaped(p.parent[:0], p.sent[:end])
		if !yield(Reading{Key: link.NFC(p.parent), Parent: true, Rest: p.sent[end+1:]}) {
			return
		}
	}
}

// appendUnescaped appends nothing for text that is too long to be a key.
func appendUnescaped(to, text []byte) []byte {
	if len(text) > maxPathBytes {
		return to
	}
	return link.AppendUnescaped(to, text)
}
