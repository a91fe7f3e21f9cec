package redirect

import (
	"bytes"

	"shortring/internal/link"
	"shortring/router/internal/cache"
)

// resolve finds what a path means: a key as it was typed, its preview, or a path under a link that forwards it.
func (h *Handler) resolve(v *visit, path []byte) (err error) {
	// Only valid keys are cached, so a path that is one needs no reading.
	var buffer [link.MaxStoredBytes]byte
	if stored := v.stored(buffer[:0], path); stored != nil {
		if v.entry = h.Cache.Hot(stored); v.entry != nil && !v.entry.Options.Private() {
			return nil
		}
	}
	typed := newTypedKey(path)
	defer typed.release()
	if v.entry, err = h.find(v, typed); v.entry != nil || err != nil {
		return err
	}
	if v.previewed = typed.cutPreviewMark(); v.previewed {
		if v.entry, err = h.find(v, typed); v.entry != nil || err != nil {
			return err
		}
	}
	if err = h.findForwarder(v, typed, path); v.entry == nil && err == nil && typed.mayBeKey { // a path that is no key is no guess
		err = h.countGuess(v.ctx)
	}
	return err
}

// stored returns the key as the visit's domain stores it. It is nil for one that would name another domain's, or the system's.
func (v *visit) stored(buffer, key []byte) []byte {
	switch {
	case len(key) > link.MaxKeyBytes || bytes.IndexByte(key, '=') >= 0:
		return nil
	case v.domain.Default():
		return key
	}
	return append(append(append(buffer, key...), '='), v.domain.Label...)
}

// find returns the entry of the first reading that exists, or nil. A key that cannot
// be looked up ends the search, since a later one might lead somewhere else.
func (h *Handler) find(v *visit, typed *typedKey) (*cache.Entry, error) {
	for key := range typed.readings {
		if entry, err := h.lookUp(v, typed, key); entry != nil || err != nil {
			return entry, err
		}
	}
	return nil, nil
}

// findForwarder tries the path's leading segments, the most first.
func (h *Handler) findForwarder(v *visit, typed *typedKey, path []byte) error {
	var ends [link.MaxSegments]int
	count := 0
	for i := 0; i < len(path) && count < len(ends); i++ {
		if path[i] == '/' {
			ends[count], count = i, count+1
		}
	}
	for count--; count >= 0; count-- {
		typed.read(path[:ends[count]])
		for key := range typed.spellings {
			entry, err := h.lookUp(v, typed, key)
			if err != nil {
				return err
			}
			if entry != nil && entry.Options.ForwardPath {
				v.entry, v.rest, v.previewed = entry, path[ends[count]+1:], false
				return nil
			}
		}
	}
	return nil
}

// lookUp returns nil for a key that has never existed.
func (h *Handler) lookUp(v *visit, typed *typedKey, key []byte) (entry *cache.Entry, err error) {
	var buffer [link.MaxStoredBytes]byte
	stored := v.stored(buffer[:0], key)
	if stored == nil {
		return nil, nil
	}
	if entry = h.Cache.Peek(stored); entry == nil && link.CheckKeyOn(string(key), v.domain.Label) != nil {
		return nil, nil
	}
	if typed.mayBeKey = true; entry == nil || entry.Absent() || entry.Options.Private() {
		err = h.refuseGuesser(v.ctx)
	}
	if entry == nil && err == nil {
		entry, err = h.Cache.Fetch(string(stored))
	}
	if err != nil || entry.Absent() {
		return nil, err
	}
	return entry, nil
}
