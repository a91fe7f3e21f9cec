package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"

	"shortring/internal/format"
	"shortring/internal/link"
)

// Origin says where a catalog came from. If two catalogs have the same version and differ, the one from the higher
// origin is taken to be right.
type Origin int

// The origins, from the least trusted to the most.
const (
	// FromUncheckedFile marks a catalog read from a file that an older release saved with no checksum.
	FromUncheckedFile Origin = iota
	// FromCopy marks a catalog that came from this node's saved copy, or from any peer's copy.
	FromCopy
	// FromRootNode marks a catalog from a node that holds the root, and so has compared its copy with the root's
	// record.
	FromRootNode
	// FromRecord marks a catalog that was read from its record on the root.
	FromRecord
)

// Copy holds the newest catalog that this node has seen. It is safe for concurrent use. The zero value keeps the
// catalog in memory only.
type Copy struct {
	current atomic.Pointer[Catalog]
	save    func(*Catalog)
	logger  *slog.Logger

	mu      sync.Mutex
	origin  Origin
	changed chan struct{}
}

// OpenCopy returns the node's copy of the catalog, which is loaded from and saved in the data folder so that the node
// can start while the root is down.
func OpenCopy(folder *Folder, logger *slog.Logger) *Copy {
	c := &Copy{logger: logger, save: func(catalog *Catalog) {
		if folder.keepCatalog {
			return
		}
		if err := folder.saveCatalog(catalog); err != nil {
			logger.Warn("the catalog cannot be saved", "cause", err)
		}
	}}
	saved, content, err := folder.loadCatalog()
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		logger.Warn("the saved catalog cannot be read, and will be fetched again", "cause", err)
	case predatesChecksums(content):
		c.origin = FromUncheckedFile
		c.current.Store(saved)
		c.save(saved)
	default:
		c.origin = FromCopy
		c.current.Store(saved)
	}
	return c
}

// saveCatalog writes the node's copy of the catalog, with any members that this release does not know.
func (f *Folder) saveCatalog(catalog *Catalog) error {
	// Raise the folder's format first. If the disk was full at the start, the folder may still be marked with an older
	// format, and a release of that format would misread this catalog.
	if catalog.ClusterFormat() > format.First {
		if err := f.RaiseFormat(); err != nil {
			return err
		}
	}
	record, err := catalog.Record()
	if err != nil {
		return err
	}
	return f.WriteJSON(catalogFile, record.Content)
}

// loadCatalog reads what saveCatalog wrote, and also returns the content of the file.
func (f *Folder) loadCatalog() (*Catalog, []byte, error) {
	var object json.RawMessage
	content, err := f.readJSON(catalogFile, &object)
	if err != nil {
		return nil, nil, err
	}
	if checksumHolds(content) {
		// Remove the checksum field, which belongs to the file and is not part of the catalog.
		object = append([]byte("{"), content[len(checksumField(nil)):]...)
	}
	catalog, err := CatalogIn(link.Record{Content: object})
	return catalog, content, err
}

// Checked reports whether there is a catalog, and it did not come from a file that had no checksum.
func (c *Copy) Checked() bool {
	return c.CameFrom(FromCopy)
}

// CameFrom reports whether there is a catalog, and its origin is at least this high.
func (c *Copy) CameFrom(least Origin) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Current() != nil && c.origin >= least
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

// Adopt offers the copy a catalog that was read from the root's record. The copy takes that catalog if it is newer
// than the one that the copy holds, or shows the held one to be damaged. The catalog is saved before it is used, so
// that a restart never goes back to a catalog older than one that the node has acted on.
func (c *Copy) Adopt(catalog *Catalog) {
	c.AdoptFrom(catalog, FromRecord)
}

// AdoptFrom is Adopt for a catalog that came from somewhere other than the root's record.
func (c *Copy) AdoptFrom(catalog *Catalog, from Origin) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.Current()
	switch {
	case catalog.After(c.Version()):
		c.replace(catalog, from)
	case held == nil || from <= c.origin || from < FromRootNode:
		// The offered catalog is no newer, and its origin is no more trusted.
	case catalog.Version == held.Version && sameContent(catalog, held):
		c.origin = from
	case catalog.Version == held.Version:
		c.logCorrection()
		c.replace(catalog, from)
	case c.origin == FromUncheckedFile && sameContent(catalog, held):
		// The saved file only seemed newer, because the damage was to its version.
		c.logCorrection()
		c.replace(catalog, from)
	}
}

func (c *Copy) logCorrection() {
	if c.logger != nil {
		c.logger.Warn("this node's copy of the catalog differs from the root's, and is replaced by it")
	}
}

// replace saves the catalog, makes it the current one and tells the watchers. The caller must hold mu.
func (c *Copy) replace(catalog *Catalog, from Origin) {
	if c.save != nil {
		c.save(catalog)
	}
	c.origin = from
	c.current.Store(catalog)
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// sameContent reports whether two catalogs differ in nothing but their versions.
func sameContent(a, b *Catalog) bool {
	renumbered := *b
	renumbered.Version = a.Version
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(&renumbered)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
