package redirect

import (
	"bytes"

	"shortring/internal/link"
	"shortring/router/internal/policy/readings"
	"shortring/router/internal/visit/cache"
)

// resolve finds the link that a path means, and fills in the visit. The path may be a key, a key's preview, or a path
// under a link that forwards paths.
func (h *Handler) resolve(v *visit, path []byte) error {
	// Only valid keys are cached, so a path that is found in the cache as it is needs no parsing.
	var buffer [link.MaxStoredBytes]byte
	if stored := v.stored(buffer[:0], path); stored != nil {
		v.entry = h.Cache.Peek(stored)
		if v.entry != nil && !v.entry.Absent() && !v.entry.Options.Private() && v.entry.State != link.Pointer {
			return nil
		}
		v.peeked = path
	}
	typed := readings.Of(path)
	defer typed.Release()
	mayBeKey := false
	for reading := range typed.All {
		entry, valid, err := h.linkOf(v, reading)
		if err != nil {
			// A key that cannot be looked up ends the search, since a later one might lead somewhere else.
			return err
		}
		if entry != nil {
			v.entry = entry
			v.rest = reading.Rest
			v.previewed = reading.Preview
			return nil
		}
		mayBeKey = mayBeKey || valid
	}
	v.entry = nil
	v.previewed = typed.AsksForPreview()
	if mayBeKey { // A path that no link could have does not count as a guess.
		return h.countGuess(v.ctx)
	}
	return nil
}

// linkOf returns the entry of the link that answers one reading of a path, or nil if none does. It also reports whether
// a link could have the reading's key.
func (h *Handler) linkOf(v *visit, reading readings.Reading) (entry *cache.Entry, valid bool, err error) {
	entry, valid, err = h.lookUp(v, reading.Key)
	// A reading with capitals is followed by the same in lower case, which must come before its loose form.
	if entry == nil && err == nil && v.domain.LooseAliases && link.HasSeparators(reading.Key) && !readings.HasCapitals(reading.Key) {
		var looseIsValid bool
		entry, looseIsValid, err = h.lookUp(v, link.AppendLoose(nil, reading.Key))
		valid = valid || looseIsValid
	}
	if entry != nil && entry.State == link.Pointer {
		entry, err = h.follow(v, entry)
	}
	if entry != nil && reading.Parent && !entry.Options.TakesPaths() {
		return nil, valid, err
	}
	return entry, valid, err
}

// takenOff stands for a link behind a key that was taken off it.
var takenOff = &cache.Entry{State: link.Deleted, Options: link.NoPlan}

// follow returns the entry of the link that a pointer names, or nil if that link was never stored.
func (h *Handler) follow(v *visit, pointer *cache.Entry) (*cache.Entry, error) {
	key, _ := link.Split(pointer.Options.Target)
	target, _, err := h.lookUp(v, []byte(key))
	if target == nil {
		return nil, err
	}
	keys := link.Record{Key: target.Key(), FurtherKeys: target.Options.FurtherKeys}
	if !keys.AnswersTo(pointer.Key(), v.domain.LooseAliases) {
		return takenOff, nil
	}
	return target, nil
}

// stored returns the stored key for a key on the visit's domain. It returns nil for a key that is too long, or that
// holds "=" and so could name another domain's link or a system record.
func (v *visit) stored(buffer, key []byte) []byte {
	switch {
	case len(key) > link.MaxKeyBytes || bytes.IndexByte(key, '=') >= 0:
		return nil
	case v.domain.Default():
		return key
	}
	return append(append(append(buffer, key...), '='), v.domain.Label...)
}

// lookUp returns the entry of a key, or nil if the key has never existed. It also reports whether a link could have the
// key.
func (h *Handler) lookUp(v *visit, key []byte) (entry *cache.Entry, valid bool, err error) {
	var buffer [link.MaxStoredBytes]byte
	stored := v.stored(buffer[:0], key)
	if stored == nil {
		return nil, false, nil
	}
	entry = v.entry
	if !bytes.Equal(key, v.peeked) {
		entry = h.Cache.Peek(stored)
	}
	if entry == nil && link.CheckKeyOn(string(key), v.domain.Label) != nil {
		return nil, false, nil
	}
	if entry == nil || entry.Absent() || entry.Options.Private() {
		err = h.refuseGuesser(v)
	}
	if entry == nil && err == nil {
		entry, err = h.Cache.Fetch(string(stored))
	}
	if err != nil || entry.Absent() {
		return nil, true, err
	}
	return entry, true, nil
}
