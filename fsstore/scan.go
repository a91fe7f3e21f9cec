package fsstore

// Scan visits the keys from one key up to another in order, until visit returns false. An empty to leaves the end open.
// It is far quicker than Walk, since it reads only the pack. So it misses a file that has no entry there yet, and for
// any other file it gives the copy in its entry, which is empty if the file could not be read. It may also give a key
// that has just been deleted. A caller must therefore Get each value that it means to use.
// A key and a value are valid only during their visit.
func (s *Store) Scan(from, to string, visit func(key, value []byte) bool) error {
	var end []byte
	if to != "" {
		end = []byte(to)
	}
	return packError("scan", s.pack.db.Scan([]byte(max(from, pastRows)), end, func(key, value []byte) bool {
		return visit(key, copyIn(value))
	}))
}
