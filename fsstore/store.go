// Package fsstore keeps bytes by key, and knows nothing of what they mean.
//
// It has two tiers. The tree holds one file a key, at the path that package ring
// gives. The pack holds the rest, in about a hundredth of the space. A key is
// born as a file, and a packer moves files to the pack when there are too many. A
// file always hides the pack, even when it is damaged.
//
// A reader sees a whole value or an error. Damage is never reported as absence, and
// neither is a file that has vanished. Writes are not durable until Sync returns: callers
// keep a log of their own until then. The packer never makes a durable value less so.
package fsstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"shortring/internal/bell"
	"shortring/internal/disk"
	"shortring/internal/pace"
	"shortring/ring"
)

var (
	// ErrAbsent means that the store holds nothing under the key.
	ErrAbsent = errors.New("no such key")

	// ErrDamaged means that the key's stored bytes fail their check.
	ErrDamaged = errors.New("damaged record")

	// ErrGone means that the key's value was in a file, which has vanished. It is a kind of ErrDamaged.
	ErrGone = fmt.Errorf("%w: its file is gone", ErrDamaged)

	// ErrBadKey means that the key cannot name a file.
	ErrBadKey = errors.New("key cannot be stored")
)

// NeverPack is the loose limit that keeps every key a file.
const NeverPack = -1

// maxNameBytes is the longest file name on every filesystem that we run on.
const maxNameBytes = 255

// Options says how a store uses its tiers.
type Options struct {
	// LooseLimit is how many files there may be before the packer sets to work. At
	// twice as many, keys that have no file go straight to the pack. So with 0 they all do.
	LooseLimit int64
	// CacheBytes bounds the memory for blocks of the pack. 0 picks a small default.
	CacheBytes int64
	// HasRoom, if set, is asked before files are copied to the pack, which must never fill the disk.
	HasRoom func() bool
	// MustHavePack refuses a folder whose pack is missing, instead of making an empty one.
	MustHavePack bool
	// ReadOnly opens a store that needs no room on the disk, and packs nothing. It must not be written to.
	ReadOnly bool
	// Disk is for this module's own use. If it is nil, the store is on the machine's.
	Disk disk.Disk
	// Halted, if set, is told once that writes to the pack keep failing. The store can then still be
	// read, but must be opened again before it takes more writes. Halted must not block.
	Halted func(error)
	// Logger hears of trouble in the background. If it is nil, slog's default does.
	Logger *slog.Logger
}

// Store is safe for concurrent use. Only one process may use a folder at a time.
type Store struct {
	options Options
	tree    *tree
	pack    *pack
	// rings orders the writers of each ring, the packer among them. Readers need no lock.
	rings [ring.Count]struct {
		sync.Mutex
		// files steers the packer, which corrects it; nothing else rests on it.
		files int64
	}
	loose  atomic.Int64
	packer packer
}

// Open opens the store in an existing folder.
func Open(dir string, options Options) (*Store, error) {
	s, err := openIdle(dir, options)
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	if options.ReadOnly {
		return s, nil
	}
	ctx, stop := context.WithCancel(context.Background())
	s.packer.stop = stop
	s.packer.running.Go(func() { s.keepPacking(ctx) })
	return s, nil
}

// openIdle opens a store whose packer does not run by itself.
func openIdle(dir string, options Options) (*Store, error) {
	if options.Logger == nil {
		options.Logger = slog.Default()
	}
	if options.Disk == nil {
		options.Disk = &disk.Real{}
	}
	tree, err := openTree(options.Disk, dir)
	if err != nil {
		return nil, err
	}
	pack, err := openPack(filepath.Join(dir, packDir), options)
	if err != nil {
		return nil, errors.Join(err, tree.close())
	}
	s := &Store{options: options, tree: tree, pack: pack}
	s.packer.wake, s.packer.stop = bell.New(), func() {}
	s.packer.pacer = pace.New(pace.Schedule{Work: workSlice, Rest: workSlice})
	return s, nil
}

// Get returns the key's value, which the caller may keep.
func (s *Store) Get(key string) ([]byte, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	// In this order, since a file goes only after the pack has its value.
	if value, err := s.tree.get(key); !errors.Is(err, ErrAbsent) {
		return value, err
	}
	value, err := s.pack.get(key)
	if isStandIn(value) {
		return s.readPastStandIn(key)
	}
	return value, err
}

// GetAll is Get for many keys, and much quicker. It calls take once for each place in keys, in no promised order.
func (s *Store) GetAll(keys []string, take func(place int, value []byte, err error)) {
	packed := make([]int, 0, len(keys))
	for i, key := range keys {
		value, err := []byte(nil), checkKey(key)
		if err == nil {
			value, err = s.tree.get(key)
		}
		if errors.Is(err, ErrAbsent) {
			packed = append(packed, i)
		} else {
			take(i, value, err)
		}
	}
	// In order, so that each of the pack's files is opened once.
	slices.SortFunc(packed, func(a, b int) int { return strings.Compare(keys[a], keys[b]) })
	reader := packReader{pack: s.pack}
	defer reader.close()
	for _, i := range packed {
		value, err := reader.get(keys[i])
		if isStandIn(value) {
			value, err = s.readPastStandIn(keys[i])
		}
		take(i, value, err)
	}
}

// Loose reports whether the key has a file.
func (s *Store) Loose(key string) (bool, error) {
	if err := checkKey(key); err != nil {
		return false, err
	}
	return s.tree.has(key)
}

// Put sets the key's value, as a file unless there are far too many.
func (s *Store) Put(key string, value []byte) error {
	return s.put(key, value, s.loose.Load()/2 >= s.options.LooseLimit)
}

// PutPacked is Put for one of many keys: it makes no new file, unless the store never packs.
func (s *Store) PutPacked(key string, value []byte) error {
	return s.put(key, value, true)
}

func (s *Store) put(key string, value []byte, packed bool) error {
	if isStandIn(value) {
		return fmt.Errorf("the value %q is reserved for the store's own use", value)
	}
	return s.change(key, func(hasFile bool) (files int64, err error) {
		// A file that is there would hide anything that went to the pack alone.
		if !hasFile && packed && s.options.LooseLimit != NeverPack {
			return 0, s.pack.put(key, value)
		}
		if !hasFile {
			files = +1
		}
		if err := s.tree.put(key, value); err != nil {
			return 0, err
		}
		return files, s.coverFile(key, value)
	})
}

// Delete removes the key. Removing an absent key is no error.
func (s *Store) Delete(key string) error {
	return s.change(key, func(hasFile bool) (files int64, err error) {
		// The pack first, or a reader would see the old value that the file was hiding.
		if err := s.pack.delete(key); err != nil || !hasFile {
			return 0, err
		}
		return -1, s.tree.delete(key)
	})
}

// change runs write under the key's lock, and counts the files that it says it made or removed.
func (s *Store) change(key string, write func(hasFile bool) (files int64, err error)) error {
	if err := checkKey(key); err != nil {
		return err
	}
	r := &s.rings[ring.Of(key)]
	r.Lock()
	defer r.Unlock()
	hasFile, err := s.tree.has(key)
	if err != nil {
		return err
	}
	files, err := write(hasFile)
	if err == nil && files != 0 {
		r.files += files
		if s.loose.Add(files); files > 0 && s.overLimit(0) {
			s.packer.wake.Ring()
		}
	}
	return err
}

// Sync makes every write that has returned durable.
func (s *Store) Sync() error {
	return errors.Join(s.tree.sync(), s.pack.sync())
}

// Close stops the packer and releases the folder. What the pack has taken since
// the last Sync is kept. No other call may be under way.
func (s *Store) Close() error {
	s.packer.stop()
	s.packer.running.Wait()
	return errors.Join(s.pack.close(), s.tree.close())
}

func checkKey(key string) error {
	nameBytes := len(key) + (len("%2F")-1)*strings.Count(key, "/")
	if key == "" || key == "." || key == ".." || nameBytes > maxNameBytes || strings.ContainsAny(key, "%\n\x00") {
		return fmt.Errorf("%w: %q", ErrBadKey, key)
	}
	return nil
}
