//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// These are the space and the inodes that one link takes as a file on ext4, which needs the most of the usual
// filesystems.
const (
	bytesPerLink  = 20 << 10
	inodesPerLink = 5
)

// needDisk fails if --dir is in memory, where a measurement of durable writes would mean nothing.
func (b *bench) needDisk() error {
	if b.machine.filesystem == "tmpfs" {
		return fmt.Errorf("%s is in memory, where nothing is durable: give --dir a folder on a disk", b.Dir)
	}
	return nil
}

// checkRoom fails if dir lacks the space or the inodes to store the given number of links as files.
func checkRoom(dir string, links uint64) error {
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); err != nil {
		return fmt.Errorf("measure %s: %w", dir, err)
	}
	free := volume.Bavail * uint64(volume.Bsize)
	need := links * bytesPerLink
	if free < need {
		return fmt.Errorf("%s has %s free, and may need %s", dir, humanize.IBytes(free), humanize.IBytes(need))
	}
	// btrfs has no limit on inodes, and reports a total of 0.
	inodes := links * inodesPerLink
	if volume.Files > 0 && volume.Ffree < inodes {
		return fmt.Errorf("%s has %d inodes free, and may need %d", dir, volume.Ffree, inodes)
	}
	return nil
}

// flush writes out all dirty pages of the filesystem that holds dir.
func flush(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(folder.Fd()))), folder.Close())
}

// fastestParent returns the folder to use for links whose storage is not being measured. It prefers memory if the links
// fit there, because a tree of files is slow to remove from a disk.
func (b *bench) fastestParent(links uint64) (string, error) {
	const memory = "/dev/shm"
	if checkRoom(memory, links) == nil {
		return memory, nil
	}
	return b.Dir, checkRoom(b.Dir, links)
}
