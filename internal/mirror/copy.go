package mirror

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
)

// Copy holds the newest snapshot that this node has seen. It is safe for concurrent use.
// The zero value keeps the snapshot in memory only.
type Copy struct {
	current atomic.Pointer[Snapshot]
	// loading ends once the saved file has been read.
	loading sync.WaitGroup

	// applying is held for each update, and guards the file.
	applying sync.Mutex
	file     *file
	logger   *slog.Logger
}

// nothing is the snapshot of a copy that has had no update.
var nothing = emptySnapshot()

// OpenCopy returns a copy that is saved in a file. If that file is damaged, the copy begins empty.
func OpenCopy(path string, logger *slog.Logger) *Copy {
	c := &Copy{file: &file{path: path}, logger: logger}
	// A large file takes seconds to read, and redirects must not wait for that. Current and Apply do wait.
	c.loading.Go(c.load)
	return c
}

func (c *Copy) load() {
	saved, err := c.file.load()
	switch {
	case err == nil:
		c.current.Store(saved)
	case !errors.Is(err, fs.ErrNotExist):
		c.logger.Warn("the saved copy of the accounts cannot be read, and will be fetched again", "cause", err)
	}
}

// Current returns the newest snapshot. Its version is zero until the copy has had an update.
func (c *Copy) Current() *Snapshot {
	c.loading.Wait()
	if current := c.current.Load(); current != nil {
		return current
	}
	return nothing
}

// Apply applies an update if it is newer than the current snapshot and fits that snapshot, and reports whether it did.
// The update is saved first, so that a restart never brings back a token that this node knew to be revoked.
func (c *Copy) Apply(update Update) bool {
	c.loading.Wait()
	c.applying.Lock()
	defer c.applying.Unlock()
	current := c.current.Load()
	if current == nil {
		current = emptySnapshot()
	}
	if !current.accepts(update) {
		return false
	}
	next := current.with(update)
	if c.file != nil {
		if err := c.file.save(update, next); err != nil {
			c.logger.Warn("the copy of the accounts cannot be saved", "cause", err)
		}
	}
	c.current.Store(next)
	return true
}
