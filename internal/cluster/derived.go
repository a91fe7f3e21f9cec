package cluster

import "sync/atomic"

// Derived holds a value that is computed from the catalog, and computes it again when the catalog changes. It is safe
// for concurrent use.
type Derived[T any] struct {
	from   *Copy
	derive func(*Catalog) *T
	latest atomic.Pointer[derivation[T]]
}

type derivation[T any] struct {
	catalog *Catalog
	value   *T
}

// Derive returns the value that derive computes from a copy's current catalog. Until the copy has a catalog, derive is
// given an empty one.
func Derive[T any](from *Copy, derive func(*Catalog) *T) *Derived[T] {
	d := &Derived[T]{from: from, derive: derive}
	d.latest.Store(&derivation[T]{value: derive(&Catalog{})})
	return d
}

// Current returns the value for the current catalog. It allocates nothing unless the catalog has changed.
func (d *Derived[T]) Current() *T {
	latest := d.latest.Load()
	if catalog := d.from.Current(); catalog != latest.catalog {
		latest = &derivation[T]{catalog: catalog, value: d.derive(catalog)}
		d.latest.Store(latest)
	}
	return latest.value
}
