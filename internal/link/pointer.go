package link

import (
	"bytes"
	"slices"
)

// A link answers to more keys than its own in two cases: it may have further keys, and on a domain with loose aliases
// it also has the loose form of each of its keys. Each such key is taken by a pointer, which is a record that only
// names the link.
//
// A pointer is written before the link knows of it, and is never changed. It counts only while the link answers to its
// key, so one write of the link adds or removes any number of keys.

// MaxFurtherKeys limits the further keys of one link.
const MaxFurtherKeys = 20

// NewPointer returns the record that takes a stored key for the link with another stored key on the same domain.
func NewPointer(stored string, to *Record) Record {
	target, _ := Split(to.Key)
	return Record{Key: stored, Revision: 1, State: Pointer, PointsTo: target, TargetReclaimedAt: to.Lineage.ReclaimedAt}
}

// Target returns the stored key of the link that a pointer names.
func (r Record) Target() string {
	_, label := Split(r.Key)
	return Stored(r.PointsTo, label)
}

// AnswersTo reports whether a pointer with this stored key, which names the link, leads to it. looseDomain says that
// their domain has loose aliases, so that any spelling of one of the link's keys does.
func (r Record) AnswersTo(pointer string, looseDomain bool) bool {
	own, _ := Split(r.Key)
	asked, _ := Split(pointer)
	if looseDomain {
		asked = Loose(asked)
	}
	matches := func(key string) bool { return key == asked || Loose(key) == asked }
	return matches(own) || slices.ContainsFunc(r.FurtherKeys, matches)
}

// Loose returns the loose form of a key: in lower case, and without hyphens and underscores. On a domain with loose
// aliases, all keys with the same loose form mean the same link. The result may be a key that no link can have.
func Loose(key string) string {
	var buffer [MaxKeyBytes]byte
	return string(AppendLoose(buffer[:0], []byte(key)))
}

// AppendLoose appends the loose form of a key.
func AppendLoose(to, key []byte) []byte {
	start := len(to)
	to = AppendLower(to, key)
	kept := slices.DeleteFunc(to[start:], func(c byte) bool { return c == '-' || c == '_' })
	// A mark that followed a hyphen may now combine with the letter before.
	return append(to[:start], NFC(kept)...)
}

// HasSeparators reports whether a key has a character that its loose form leaves out.
func HasSeparators(key []byte) bool {
	return bytes.ContainsAny(key, "-_")
}

// LooseKey returns the stored key of the pointer that a stored alias needs on a domain with loose aliases. It returns
// false if the alias is its own loose form, or if no link can have that form, as with "ad-min".
func LooseKey(stored string) (pointer string, needed bool) {
	key, label := Split(stored)
	loose := Loose(key)
	return Stored(loose, label), loose != key && CheckKeyOn(loose, label) == nil
}
