// Package fsstore stores values by key, and does not interpret them.
//
// The store has two tiers. The tree holds one file for each key, at the path that package ring gives. The pack is a
// Pebble database that holds the other keys, in about a hundredth of the space. A new key starts as a file, and a
// background goroutine, the packer, moves files to the pack when there are too many. If a key has both a file and a
// packed value, the file wins, even when it is damaged.
//
// A read returns either a complete value or an error. Neither a damaged value nor a file that has vanished is ever
// reported as an absent key. Writes are not durable until Sync returns, so callers must keep their own log until then.
// A value that is durable stays durable while the packer moves it.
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

	// ErrDamaged means that the key's stored bytes do not match their checksum.
	ErrDamaged = errors.New("damaged record")

	// ErrGone means that the key's value was in a file, and the file has vanished. It wraps ErrDamaged.
	ErrGone = fmt.Errorf("%w: its file is gone", ErrDamaged)

	// ErrBadKey means that the key cannot be used as a file name.
	ErrBadKey = errors.New("key cannot be stored")
)

// NeverPack is the value of Options.LooseLimit that stores every key as a file.
const NeverPack = -1

// maxNameBytes is the longest file name on every filesystem that we run on.
const maxNameBytes = 255

// Options says how a store uses its tiers.
type Options struct {
	// LooseLimit is how many files there may be before the packer starts moving them to the pack. From then on, only 20
	// keys a second get a new file, and the others are written straight to the pack. With twice as many files, or with a
	// limit of 0, all of them are.
	LooseLimit int64
	// CacheBytes limits the memory that caches blocks of the pack. 0 selects a small default.
	CacheBytes int64
	// HasRoom, if set, reports whether the disk has free space. The packer calls it before copying files to the pack,
	// because the copies must never fill the disk.
	HasRoom func() bool
	// MustHavePack makes Open fail if the folder has no pack, instead of creating an empty pack.
	MustHavePack bool
	// ReadOnly opens the store without the packer and without needing free disk space. The caller must not write to
	// such a store.
	ReadOnly bool
	// Disk lets this module substitute another disk, as its tests do. If it is nil, the real disk is used.
	Disk disk.Disk
	// Halted, if set, is called once when writes to the pack keep failing. The store can then still be read, but must
	// be reopened before it accepts more writes. Halted must not block.
	Halted func(error)
	// Logger receives the errors of background work. If it is nil, slog's default logger is used.
	Logger *slog.Logger

	// Tests set these to bound the filter of keys otherwise than the constants of the same names do.
	minFilterBytes, maxFilterBytes int64
}

// Store is an open folder with its tree and its pack. It is safe for concurrent use, but only one process may use a
// folder at a time.
type Store struct {
	options Options
	tree    *tree
	pack    *pack
	// rings has a lock for each ring, which every writer of that ring takes, the packer included. Readers take no lock.
	rings [ring.Count]struct {
		sync.Mutex
		// listing is held while the ring is listed, and is taken before the ring's own lock.
		listing sync.Mutex
	}
	// loose is the number of files that have a mark. smallRings are the rings that had few when the store was opened.
	loose      atomic.Int64
	smallRings []int
	births     *births
	packer     packer

	// stop ends the goroutines of the packer and of the filter, for which running waits.
	stop    context.CancelFunc
	running sync.WaitGroup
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
	s.stop = stop
	s.running.Go(func() { s.runPacker(ctx) })
	s.running.Go(func() { s.pack.filter.run(ctx) })
	return s, nil
}

// openIdle opens a store without starting its goroutines.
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
	s := &Store{options: options, tree: tree, pack: pack, stop: func() {}}
	s.packer.wake = bell.New()
	s.packer.pacer = pace.New(pace.Schedule{Work: workSlice, Rest: workSlice})
	if err := s.loadMarks(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.births = newBirths(options.LooseLimit, s.loose.Load())
	return s, nil
}

// Get returns the key's value, which the caller may keep.
func (s *Store) Get(key string) ([]byte, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	// Read the tree before the pack. The packer removes a file only after the pack has its value, so this order cannot
	// miss a key that is being moved.
	if value, err := s.tree.get(key); !errors.Is(err, ErrAbsent) {
		return value, err
	}
	value, err := s.pack.get(key)
	if isStandIn(value) {
		return s.rereadAfterStandIn(key)
	}
	return value, err
}

// GetAll reads many keys, much faster than calling Get for each. It calls take once for each element of keys, in no
// particular order. place is the element's index.
func (s *Store) GetAll(keys []string, take func(place int, value []byte, err error)) {
	packed := make([]int, 0, len(keys))
	for i, key := range keys {
		var value []byte
		err := checkKey(key)
		if err == nil {
			value, err = s.tree.get(key)
		}
		if errors.Is(err, ErrAbsent) && s.pack.filter.mayHave(key) {
			packed = append(packed, i)
		} else {
			take(i, value, err)
		}
	}
	// Read the packed keys in sorted order, so that each of the pack's table files is opened only once.
	slices.SortFunc(packed, func(a, b int) int { return strings.Compare(keys[a], keys[b]) })
	reader := packReader{pack: s.pack}
	defer reader.close()
	for _, i := range packed {
		value, err := reader.get(keys[i])
		if isStandIn(value) {
			value, err = s.rereadAfterStandIn(keys[i])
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

// Put sets the key's value. It writes a file, unless the key has no file and Options.LooseLimit allows no new one. In
// that case it writes to the pack.
func (s *Store) Put(key string, value []byte) error {
	return s.put(key, value, false)
}

// PutPacked is like Put, but is meant for bulk writes. It creates no new file, unless LooseLimit is NeverPack.
func (s *Store) PutPacked(key string, value []byte) error {
	return s.put(key, value, true)
}

func (s *Store) put(key string, value []byte, bulk bool) error {
	if isStandIn(value) {
		return fmt.Errorf("the value %q is reserved for the store's own use", value)
	}
	return s.withKeyLocked(key, func(hasFile bool) (err error) {
		// If the key has a file, that file must be rewritten, because reads would prefer it to a new value in the pack.
		toFile := hasFile || s.options.LooseLimit == NeverPack || !bulk && s.births.allow(s.loose.Load())
		if toFile {
			err = s.putFile(key, value)
		} else {
			err = s.pack.put(key, value)
		}
		if err != nil {
			return err
		}
		return s.matchMark(key, toFile)
	})
}

func (s *Store) putFile(key string, value []byte) error {
	if err := s.tree.put(key, value); err != nil {
		return err
	}
	return s.ensurePackEntry(key, value)
}

// Delete removes the key. Removing an absent key is no error.
func (s *Store) Delete(key string) error {
	return s.withKeyLocked(key, func(hasFile bool) error {
		// Delete from the pack first. If the file went first, a reader could see an older value in the pack.
		err := s.pack.delete(key)
		if err == nil && hasFile {
			err = s.tree.delete(key)
		}
		if err != nil {
			return err
		}
		return s.matchMark(key, false)
	})
}

// withKeyLocked calls write while holding the lock of the key's ring.
func (s *Store) withKeyLocked(key string, write func(hasFile bool) error) error {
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
	return write(hasFile)
}

// Sync makes durable every write that returned before the call.
func (s *Store) Sync() error {
	return errors.Join(s.tree.sync(), s.pack.sync())
}

// Close stops the background work, syncs the pack and releases the folder. No other call may be in progress.
func (s *Store) Close() error {
	s.stop()
	s.running.Wait()
	return errors.Join(s.pack.close(), s.tree.close())
}

// checkKey returns ErrBadKey if the key cannot be used as a file name, in which each slash is written as %2F.
func checkKey(key string) error {
	nameBytes := len(key) + (len("%2F")-1)*strings.Count(key, "/")
	if key == "" || key == "." || key == ".." || nameBytes > maxNameBytes || strings.ContainsAny(key, "%\n\x00") {
		return fmt.Errorf("%w: %q", ErrBadKey, key)
	}
	return nil
}
