// Package volume watches the free space of the filesystem under a data folder.
//
// The reserve is the free space below which a shard refuses new links. At half of it the volume counts as full, and
// the replica leaves its raft group while a last checkpoint still fits. The ballast is a file that holds a little
// space back for that checkpoint, in case another program fills the disk.
package volume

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
	// The default reserve is 1 GiB and 10,000 inodes, or a twentieth of the volume if that is less.
	defaultReserveBytes = 1 << 30
	reserveInodes       = 10_000
	reserveShare        = 20

	// readingLasts is how long a reading is used again. A flood of creates takes little of the reserve in that time.
	readingLasts = 100 * time.Millisecond

	// Growth is measured over the last day, from readings that are historyStep apart.
	historyStep = 10 * time.Minute
	day         = 24 * time.Hour
)

// Reading is the state of a volume at one time.
type Reading struct {
	At time.Time
	// Disk and Inodes are the shares that are used, as df gives them.
	Disk, Inodes float64
	// Headroom is the free space as a multiple of the reserve, for bytes or for inodes, whichever is scarcer.
	Headroom float64
	// Margin is like Headroom, but for a reserve no larger than the default, which is all that the stores need to be
	// safe.
	Margin float64
	// ReserveBytes is the reserve that Margin is measured against.
	ReserveBytes          int64
	FreeBytes, FreeInodes int64
}

// Volume measures the free space of the filesystem under a data folder. It is safe for concurrent use.
type Volume struct {
	dir string
	// reserveBytes is the free space below which new links are refused, or 0 for the default.
	reserveBytes int64
	full         atomic.Bool
	// hasBallast says that KeepBallast has tried to create its file since the volume was last full. Only the one
	// goroutine that calls KeepBallast may use the field.
	hasBallast bool

	mu      sync.Mutex
	latest  Reading
	history []Reading
}

// New returns the volume that a folder is on. A reserve of 0 stands for the default.
func New(dir string, reserveBytes int64) *Volume {
	return &Volume{dir: dir, reserveBytes: reserveBytes}
}

// Read returns a recent reading, and the oldest one of the last day.
func (v *Volume) Read(now time.Time) (latest, oldest Reading, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if now.Sub(v.latest.At) >= readingLasts {
		stat, err := v.statfs()
		if err != nil {
			return latest, oldest, err
		}
		v.latest = v.readingOf(stat, now)
		if len(v.history) == 0 || now.Sub(v.history[len(v.history)-1].At) >= historyStep {
			v.history = append(v.history, v.latest)
		}
		for now.Sub(v.history[0].At) > day {
			v.history = v.history[1:]
		}
	}
	return v.latest, v.history[0], nil
}

// Latest returns a recent reading. If the volume cannot be measured the reading is zero, which says that there is no
// room.
func (v *Volume) Latest() Reading {
	latest, _, _ := v.Read(time.Now())
	return latest
}

// Headroom returns the free space as a multiple of the reserve. Below 1, new links are refused.
func (v *Volume) Headroom() float64 {
	return v.Latest().Headroom
}

// HasRoomToPack reports whether files may be moved to the pack. That may use most of the reserve,
// since packing frees far more than it takes.
func (v *Volume) HasRoomToPack() bool {
	return v.Headroom() >= 0.25
}

func (v *Volume) statfs() (*unix.Statfs_t, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(v.dir, &stat); err != nil {
		return nil, fmt.Errorf("measure the volume of %s: %w", v.dir, err)
	}
	return &stat, nil
}

func (v *Volume) readingOf(stat *unix.Statfs_t, now time.Time) Reading {
	// These values stand if the filesystem reports no size, or no fixed number of inodes, as btrfs does.
	reading := Reading{
		At: now, Headroom: reserveShare, Margin: reserveShare,
		ReserveBytes: defaultReserveBytes, FreeBytes: math.MaxInt32, FreeInodes: math.MaxInt32,
	}
	used := float64(stat.Blocks-stat.Bfree) * float64(stat.Bsize)
	free := float64(stat.Bavail) * float64(stat.Bsize)
	if used+free > 0 {
		byDefault := min(defaultReserveBytes, (used+free)/reserveShare)
		reserve := cmp.Or(float64(v.reserveBytes), byDefault)
		reading.Disk = used / (used + free)
		reading.Headroom = free / reserve
		reading.Margin = free / min(reserve, byDefault)
		reading.ReserveBytes = int64(min(reserve, byDefault))
		reading.FreeBytes = int64(free)
	}
	if stat.Files > 0 {
		inodeHeadroom := float64(stat.Ffree) / min(reserveInodes, float64(stat.Files)/reserveShare)
		reading.Inodes = 1 - float64(stat.Ffree)/float64(stat.Files)
		reading.FreeInodes = int64(stat.Ffree)
		reading.Headroom = min(reading.Headroom, inodeHeadroom)
		reading.Margin = min(reading.Margin, inodeHeadroom)
	}
	return reading
}

// DailyGrowth returns by how much the used shares of bytes and of inodes grow in a day.
// Both are 0 until the two readings are far enough apart to tell.
func DailyGrowth(latest, oldest Reading) (disk, inodes float64) {
	span := latest.At.Sub(oldest.At)
	if span < historyStep {
		return 0, 0
	}
	days := float64(span) / float64(day)
	return (latest.Disk - oldest.Disk) / days, (latest.Inodes - oldest.Inodes) / days
}
