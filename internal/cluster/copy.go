package cluster

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
)

// Copy holds the newest catalog that this node has seen. The zero value keeps
// it in memory only.
type Copy struct {
	current atomic.Pointer[Catalog]
	save    func(*Catalog)

	mu      sync.Mutex
	changed chan struct{}
}

// OpenCopy returns a copy that is kept in the folder, so that the node can
// start while the root is down.
func OpenCopy(folder *Folder, logger *slog.Logger) *Copy {
	c := &Copy{save: func(catalog *Catalog) {
		if err := folder.WriteJSON(catalogFile, catalog); err != nil {
			logger.Warn("the catalog cannot be saved", "cause", err)
		}
	}}
	var saved Catalog
	if err := folder.ReadJSON(catalogFile, &saved); err == nil {
		c.current.Store(&saved)
	} else if !errors.Is(err, fs.ErrNotExist) {
		logger.Warn("the saved catalog cannot be read, and will be fetched again", "cause", err)
	}
	return c
}

// Current returns the catalog, or nil if the node has seen none yet.
func (c *Copy) Current() *Catalog {
	return c.current.Load()
}

// Watch returns the catalog as Current does, and a channel that is closed when
// there is a newer one.
func (c *Copy) Watch() (*Catalog, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.Current(), c.changed
}

// Version returns the catalog's version, which is zero if there is none.
func (c *Copy) Version() Version {
	if catalog := c.Current(); catalog != nil {
		return catalog.Version
	}
	return Version{}
}

// Adopt keeps the catalog if it is newer than the one held. It is saved first,
// so that a restart never goes back to before what the node has acted on.
func (c *Copy) Adopt(catalog *Catalog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !catalog.After(c.Version()) {
		return
	}
	if c.save != nil {
		c.save(catalog)
	}
	c.current.Store(catalog)
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}
