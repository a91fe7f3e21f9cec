package volume

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"shortring/internal/testkit"
)

func TestVolumeReadings(t *testing.T) {
	const blocksPerGiB = 1 << 30 / 4096
	for want, c := range map[string]struct {
		stat    unix.Statfs_t
		reserve int64
	}{
		// What is held back for root counts as neither used nor free.
		"0.50 0.25 45.00": {stat: unix.Statfs_t{Blocks: 100 * blocksPerGiB, Bfree: 55 * blocksPerGiB, Bavail: 45 * blocksPerGiB, Files: 4e6, Ffree: 3e6}},
		"0.96 0.00 0.80":  {stat: unix.Statfs_t{Blocks: 1000, Bfree: 40, Bavail: 40}},
		"0.10 0.99 0.20":  {stat: unix.Statfs_t{Blocks: 1000, Bfree: 900, Bavail: 900, Files: 1000, Ffree: 10}},
		"0.10 0.00 0.50":  {stat: unix.Statfs_t{Blocks: 1000, Bfree: 900, Bavail: 900}, reserve: 1800 * 4096},
		"0.00 0.00 20.00": {},
	} {
		c.stat.Bsize = 4096
		r := (&Volume{reserveBytes: c.reserve}).readingOf(&c.stat, time.Now())
		testkit.Equal(t, "disk, inodes and headroom", fmt.Sprintf("%.2f %.2f %.2f", r.Disk, r.Inodes, r.Headroom), want)
	}
}

func TestDefaultLooseLimitFitsATenthOfTheVolume(t *testing.T) {
	for want, stat := range map[int64]unix.Statfs_t{
		100_000: {Blocks: 1 << 28, Files: 1 << 26},
		13_107:  {Blocks: 10 << 18, Files: 655_360}, // 10 GiB of ext4
		5_368:   {Blocks: 1 << 18},
	} {
		stat.Bsize = 4096
		testkit.Equal(t, "limit", fileLimitFor(&stat), want)
	}
}
