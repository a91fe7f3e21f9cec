package shard

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The reserve is the lesser of these and a twentieth of the volume.
	defaultReserveBytes = 1 << 30
	reserveInodes       = 10_000
	reserveShare        = 20

	// readingLasts is short enough that a flood of creates uses little of the reserve meanwhile.
	readingLasts = 100 * time.Millisecond

	// Growth is measured over the last day, from readings this far apart.
	historyStep = 10 * time.Minute
	day         = 24 * time.Hour
)

// reading is the state of a volume at one time.
type reading struct {
	at time.Time
	// disk and inodes are the shares that are used, as df gives them.
	disk, inodes float64
	// headroom is what is free, as a multiple of the reserve, of whichever is scarcer.
	headroom float64
	// margin is the same for a reserve no larger than the default, which is all that the stores need to be safe.
	margin                              float64
	reserveBytes, freeBytes, freeInodes int64
}

// volume watches the filesystem under the data folder.
type volume struct {
	dir string
	// reserveBytes is 0 for the default.
	reserveBytes int64

	// cramped says that there is too little room for raft to run.
	cramped atomic.Bool
	// roomiest says that the replica leads below its reserve, and has found no other to take over that is above.
	roomiest atomic.Bool

	mu      sync.Mutex
	latest  reading
	history []reading
}

// read returns a fresh reading, and the oldest one of the last day.
func (v *volume) read(now time.Time) (latest, oldest reading, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if now.Sub(v.latest.at) >= readingLasts {
		var stat unix.Statfs_t
		if err := unix.Statfs(v.dir, &stat); err != nil {
			return latest, oldest, fmt.Errorf("measure the volume of %s: %w", v.dir, err)
		}
		v.latest = v.readingOf(&stat, now)
		if len(v.history) == 0 || now.Sub(v.history[len(v.history)-1].at) >= historyStep {
			v.history = append(v.history, v.latest)
		}
		for now.Sub(v.history[0].at) > day {
			v.history = v.history[1:]
		}
	}
	return v.latest, v.history[0], nil
}

func (v *volume) readingOf(stat *unix.Statfs_t, now time.Time) reading {
	block := float64(stat.Bsize)
	used, free := float64(stat.Blocks-stat.Bfree)*block, float64(stat.Bavail)*block
	r := reading{at: now, headroom: reserveShare, margin: reserveShare, reserveBytes: defaultReserveBytes, freeBytes: math.MaxInt32, freeInodes: math.MaxInt32}
	if used+free > 0 { // some filesystems report no size
		byDefault := min(defaultReserveBytes, (used+free)/reserveShare)
		reserve := cmp.Or(float64(v.reserveBytes), byDefault)
		r.disk, r.headroom, r.margin = used/(used+free), free/reserve, free/min(reserve, byDefault)
		r.reserveBytes, r.freeBytes = int64(min(reserve, byDefault)), int64(free)
	}
	if stat.Files > 0 { // btrfs has no fixed number of inodes
		left := float64(stat.Ffree) / min(reserveInodes, float64(stat.Files)/reserveShare)
		r.inodes, r.freeInodes = 1-float64(stat.Ffree)/float64(stat.Files), int64(stat.Ffree)
		r.headroom, r.margin = min(r.headroom, left), min(r.margin, left)
	}
	return r
}

// reserve returns the bytes that the margin is measured against.
func (v *volume) reserve() int64 {
	latest, _, _ := v.read(time.Now())
	return latest.reserveBytes
}

// hasRoomToPack goes deep into the reserve, since packing frees far more than it takes.
func (v *volume) hasRoomToPack() bool {
	latest, _, _ := v.read(time.Now())
	return latest.headroom >= 0.25
}
