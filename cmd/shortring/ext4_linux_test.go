package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/ring"
)

var ext4Cuts = flag.Int("cuts", 6, "the number of power cuts on ext4")

// ext4Image is a filesystem in a file, mounted through a loop device. The file holds only what has been written to that
// device, and not what waits in the filesystem's cache.
type ext4Image struct {
	t         *testing.T
	file, dir string
	mounted   bool
}

// mountNewExt4 makes and mounts an ext4Image, in a mount namespace that only this goroutine and its child processes
// see. However the test ends, the kernel then drops the mount and the loop device.
func mountNewExt4(t *testing.T) *ext4Image {
	t.Helper()
	runtime.LockOSThread() // The thread is never unlocked, so it ends with the test.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		testkit.MissingRoot(t, "make a mount namespace: "+err.Error())
	}
	testkit.Must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		testkit.Missing(t, "there are no loop devices: run modprobe loop, and in a container use --privileged")
	}
	image := &ext4Image{t: t, file: filepath.Join(testkit.Dir(t), "image"), dir: testkit.Dir(t)}
	t.Cleanup(image.unmount)
	image.run("mkfs.ext4", "-q", "-b", "4096", "-N", "100000", "-E", "lazy_itable_init=0", image.file, "1G")
	image.mount()
	return image
}

func (e *ext4Image) run(program string, args ...string) {
	e.t.Helper()
	if printed, err := exec.Command(testkit.Program(e.t, program), args...).CombinedOutput(); err != nil {
		e.t.Fatalf("%s %q: %v\n%s", program, args, err, printed)
	}
}

func (e *ext4Image) mount() {
	e.t.Helper()
	e.run("mount", "-t", "ext4", "-o", "loop", e.file, e.dir)
	e.mounted = true
}

func (e *ext4Image) unmount() {
	if e.mounted {
		testkit.Must(e.t, unix.Unmount(e.dir, unix.MNT_DETACH))
		e.mounted = false
	}
}

// writes returns the loop device's count of finished writes, and whether no request is under way.
func (e *ext4Image) writes() (finished string, idle bool) {
	e.t.Helper()
	var stat unix.Stat_t
	testkit.Must(e.t, unix.Stat(e.dir, &stat))
	figures := strings.Fields(readFile(e.t, fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(stat.Dev), unix.Minor(stat.Dev))))
	return figures[4], figures[8] == "0"
}

// cutPower simulates a power cut. It freezes the node and copies the image while the filesystem is still mounted. It
// then kills the node, and mounts the copy in place of the image.
func (e *ext4Image) cutPower(node *process) {
	e.t.Helper()
	node.Hang()
	// The kernel also writes its cache back by itself. A copy that overlapped such a write would mix two moments.
	testkit.Eventually(e.t, "the device is idle throughout a copy", func() bool {
		before, _ := e.writes()
		e.run("cp", "--sparse=always", e.file, e.file+".cut")
		after, idle := e.writes()
		return idle && after == before
	})
	node.Kill()
	e.unmount()
	testkit.Must(e.t, os.Rename(e.file+".cut", e.file))
	e.mount()
}

func TestPowerCutsOnExt4LoseNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	for name, looseLimit := range map[string]string{"files": "off", "packing": "20"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image := mountNewExt4(t)
			data := filepath.Join(image.dir, "data")
			// Without --pdeathsig, a frozen daemon would keep the mount for ever if the test were killed.
			node := newProcess(t, "--pdeathsig=KILL", testkit.Binary(t), "serve", "--data", data, "--loose-limit", looseLimit)
			node.Program = testkit.Program(t, "setpriv")
			node.Start()
			writers := make([]*writer, 8)
			for i := range writers {
				writers[i] = &writer{name: fmt.Sprint("w", i), acknowledged: map[string]api.Link{}, written: map[string]bool{}}
			}
			random, harmed := rand.New(rand.NewPCG(4, uint64(len(name)))), 0
			for cut := range max(1, *ext4Cuts/2) {
				if cut%2 == 1 { // A clean stop cuts the log, so only the stores have the links.
					node.Stop()
					node.Start()
				}
				writeUntilCut(t, image, node, writers, 50+random.Int64N(150), looseLimit != "off")
				harmed += countEmptyFiles(data, writers)
				node.Start()
				listed := allLinks(t, node.Client())
				for _, w := range writers {
					w.check(t, node, listed)
				}
				prefixes, err := node.Client().Prefixes(t.Context())
				testkit.Must(t, err)
				testkit.Equal(t, "the count of links", prefixes.Items[0].Fill.Links, int64(len(listed)))
			}
			t.Logf("the cuts left %d files empty", harmed)
			if harmed == 0 && looseLimit == "off" {
				t.Error("no cut harmed a file, so nothing is proved")
			}
		})
	}
}

func writeUntilCut(t *testing.T, image *ext4Image, node *process, writers []*writer, writes int64, amidPacking bool) {
	t.Helper()
	var done atomic.Int64
	var running sync.WaitGroup
	client := node.Client()
	for _, w := range writers {
		running.Go(func() {
			if problem, refused := errors.AsType[*api.Problem](w.run(t.Context(), client, &done)); refused {
				t.Errorf("a write was refused: %v", problem)
			}
		})
	}
	defer running.Wait()
	defer node.Kill()
	node.Await("enough is written", func() bool { return done.Load() >= writes || t.Failed() })
	if amidPacking {
		// A new table shows that the packer is at work. The packer next syncs that table and removes the files.
		tables := func() string {
			// Glob fails only for a malformed pattern.
			names, _ := filepath.Glob(filepath.Join(image.dir, "data", "pack", "*.sst"))
			return fmt.Sprint(names)
		}
		before := tables()
		node.Await("the packer is at work", func() bool { return tables() != before || t.Failed() })
	}
	image.cutPower(node)
}

// countEmptyFiles counts the acknowledged links whose file is empty, because its name reached the device and its
// content did not.
func countEmptyFiles(data string, writers []*writer) (count int) {
	for _, w := range writers {
		for key := range w.acknowledged {
			if file, err := os.Stat(filepath.Join(data, ring.Path(key))); err == nil && file.Size() == 0 {
				count++
			}
		}
	}
	return count
}
