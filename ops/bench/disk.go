//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// What a link costs as a file on ext4, the dearest of the usual filesystems.
const (
	bytesPerLink  = 20 << 10
	inodesPerLink = 5
)

func (b *bench) needDisk() error {
	if b.machine.filesystem == "tmpfs" {
		return fmt.Errorf("%s is in memory, where nothing is durable: give --dir a folder on a disk", b.Dir)
	}
	return nil
}

func checkRoom(dir string, links uint64) error {
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); err != nil {
		return fmt.Errorf("measure %s: %w", dir, err)
	}
	if free, need := volume.Bavail*uint64(volume.Bsize), links*bytesPerLink; free < need {
		return fmt.Errorf("%s has %s free, and may need %s", dir, humanize.IBytes(free), humanize.IBytes(need))
	}
	// btrfs has no limit on inodes, and reports none.
	if need := links * inodesPerLink; volume.Files > 0 && volume.Ffree < need {
		return fmt.Errorf("%s has %d inodes free, and may need %d", dir, volume.Ffree, need)
	}
	return nil
}

// flush writes out the dirty pages of the whole filesystem.
func flush(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(folder.Fd()))), folder.Close())
}

// fastestParent is for links whose storage is not measured: memory if they fit,
// since a tree is slow to remove from a disk.
func (b *bench) fastestParent(links uint64) (string, error) {
	const memory = "/dev/shm"
	if checkRoom(memory, links) == nil {
		return memory, nil
	}
	return b.Dir, checkRoom(b.Dir, links)
}
