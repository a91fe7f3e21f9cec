package cluster

import "sync/atomic"

// Derived keeps what is made from a catalog until there is another. It is safe for concurrent use.
type Derived[T any] struct {
	from   *Copy
	derive func(*Catalog) *T
	latest atomic.Pointer[derivation[T]]
}

type derivation[T any] struct {
	catalog *Catalog
	value   *T
}

// Derive returns what follows the copy. Until that has a catalog, derive is given an empty one.
func Derive[T any](from *Copy, derive func(*Catalog) *T) *Derived[T] {
	d := &Derived[T]{from: from, derive: derive}
	d.latest.Store(&derivation[T]{value: derive(&Catalog{})})
	return d
}

// Current allocates nothing until the catalog changes.
func (d *Derived[T]) Current() *T {
	latest := d.latest.Load()
	if catalog := d.from.Current(); catalog != latest.catalog {
		latest = &derivation[T]{catalog: catalog, value: d.derive(catalog)}
		d.latest.Store(latest)
	}
	return latest.value
}
