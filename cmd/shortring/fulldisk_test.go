//go:build linux

package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"shortring/internal/api"
	"shortring/internal/disk"
	"shortring/internal/testkit"
)

// These are the size of a smallVolume. On so small a volume, a node's reserve is a twentieth of each.
const (
	smallVolumeBytes  = 40 << 20
	smallVolumeInodes = 2000
)

// smallVolume is a small filesystem. It holds a node's data folder, and a folder "hog" that the test fills to take
// space away.
type smallVolume struct {
	t   *testing.T
	dir string
	// pinned holds the files that are kept open, so that removing them frees nothing.
	pinned *[]*os.File
}

func mountSmallVolume(t *testing.T) smallVolume {
	t.Helper()
	v := smallVolume{t: t, dir: testkit.Dir(t), pinned: new([]*os.File)}
	if err := unix.Mount("tmpfs", v.dir, "tmpfs", 0, fmt.Sprintf("size=%d,nr_inodes=%d", smallVolumeBytes, smallVolumeInodes)); err != nil {
		testkit.MissingRoot(t, "mount a volume: "+err.Error())
	}
	t.Cleanup(func() { testkit.Must(t, unix.Unmount(v.dir, unix.MNT_DETACH)) })
	v.makeRoom()
	return v
}

func (v smallVolume) data() string { return filepath.Join(v.dir, "data") }
func (v smallVolume) hog() string  { return filepath.Join(v.dir, "hog") }

func (v smallVolume) free() (bytes, inodes int64) {
	var stat unix.Statfs_t
	testkit.Must(v.t, unix.Statfs(v.dir, &stat))
	return int64(stat.Bavail) * stat.Bsize, int64(stat.Ffree)
}

// takeBytes fills the volume until its free bytes are at most the given multiple of the reserve.
func (v smallVolume) takeBytes(reserves float64) {
	file, err := os.CreateTemp(v.hog(), "")
	testkit.Must(v.t, err)
	for chunk := make([]byte, 64<<10); err == nil; _, err = file.Write(chunk) {
		if bytes, _ := v.free(); float64(bytes) <= reserves*smallVolumeBytes/20 {
			break
		}
	}
	if !disk.Full(err) {
		testkit.Must(v.t, err)
	}
	testkit.Must(v.t, file.Close())
}

// takeInodes makes folders until the volume's free inodes are at most the given multiple of the reserve.
func (v smallVolume) takeInodes(reserves float64) {
	for _, inodes := v.free(); float64(inodes) > reserves*smallVolumeInodes/20; _, inodes = v.free() {
		if _, err := os.MkdirTemp(v.hog(), ""); !disk.Full(err) {
			testkit.Must(v.t, err)
		}
	}
}

// pinLog keeps the log's segments open. Otherwise the node's last checkpoint would free them, and so make room.
func (v smallVolume) pinLog() {
	segments, err := filepath.Glob(filepath.Join(v.data(), "log", "segment-*"))
	testkit.Must(v.t, err)
	for _, path := range segments {
		file, err := os.Open(path)
		testkit.Must(v.t, err)
		*v.pinned = append(*v.pinned, file)
	}
}

func (v smallVolume) makeRoom() {
	for _, file := range *v.pinned {
		testkit.Must(v.t, file.Close())
	}
	*v.pinned = nil
	testkit.Must(v.t, errors.Join(os.RemoveAll(v.hog()), os.Mkdir(v.hog(), 0o700)))
}

func (v smallVolume) awaitBallast(node *process, wanted bool) {
	v.t.Helper()
	node.Await(fmt.Sprint("there being a ballast is ", wanted), func() bool {
		ballast, err := os.Stat(filepath.Join(v.data(), "ballast"))
		return wanted == (err == nil && ballast.Size() > 0)
	})
}

// shortage is one way for a volume to run out of bytes or inodes.
type shortage struct {
	name, looseLimit string
	take             func(v smallVolume, reserves float64)
	// byLinks says that the node's own writes use up the last of the room.
	byLinks bool
}

var shortages = []shortage{
	{"bytes by files", "off", smallVolume.takeBytes, true},
	{"bytes by packed links", "0", smallVolume.takeBytes, true},
	{"inodes by files", "off", smallVolume.takeInodes, true},
	{"bytes at a stroke", "off", smallVolume.takeBytes, false},
	{"bytes at a stroke, packed", "0", smallVolume.takeBytes, false},
	{"inodes at a stroke", "off", smallVolume.takeInodes, false},
	{"inodes at a stroke, packed", "0", smallVolume.takeInodes, false},
}

// begin fills the volume. It leaves room for some links if byLinks is set, and otherwise no room.
func (s shortage) begin(v smallVolume) {
	if s.byLinks {
		s.take(v, 1.3)
	} else {
		s.take(v, 0)
	}
}

// bulkyLink describes a link of eight kilobytes that do not compress. Its key is generated, and so takes several
// inodes.
func bulkyLink(round int) api.NewLink {
	noise := make([]byte, 6000)
	_, _ = rand.NewChaCha8([32]byte{byte(round), byte(round >> 8)}).Read(noise) // This Read never fails.
	return api.NewLink{LongURL: sightOf(base64.RawURLEncoding.EncodeToString(noise)).location}
}

// createBulky creates a bulkyLink and records it in the ledger. Repeating it for the same round makes no second link.
func (f *traffic) createBulky(round int) error {
	link, err := f.admin.CreateLink(f.t.Context(), bulkyLink(round), fmt.Sprint("bulky-", round))
	if err == nil {
		f.note(link)
	}
	return err
}

func TestFullVolumeRefusesWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	for i, short := range shortages {
		t.Run(short.name, func(t *testing.T) {
			t.Parallel()
			if i > 0 {
				useShippedBinary(t)
			}
			v := mountSmallVolume(t)
			node := startDaemon(t, "serve", "--data", v.data(), "--loose-limit", short.looseLimit, "--listen", testkit.OwnAddress(t))
			book := &traffic{edge: newEdge(t, node, node.Client())}
			first := book.makeLinks("first", 3)[0]
			v.awaitBallast(node, true)

			refused := make(chan int)
			go func() {
				round := 0
				for book.createBulky(round) == nil {
					round++
				}
				refused <- round
			}()
			short.begin(v)
			last := <-refused
			if short.byLinks {
				node.Await("its own links have filled it", func() bool {
					err := book.createBulky(last)
					if err == nil {
						last++ // The refused create had reached the log, so its retries will always find the link.
					}
					return problemStatus(err) == http.StatusInsufficientStorage
				})
				v.pinLog()
				short.take(v, 0.4) // This also takes the part of the reserve that is kept for edits.
			}
			v.awaitBallast(node, false)

			wantOnlyRedirects := func() {
				t.Helper()
				for _, write := range []func() error{
					func() error { return book.tryCreate("refused", "refused") },
					func() error { return book.createBulky(last + 1) },
					func() error {
						return book.ledger.edit(t, book.admin, first.Key, api.LinkEdit{Title: api.Some("refused")})
					},
				} {
					// A write may get 503 whenever the replica is trying to rejoin its group.
					var err error
					node.Await("it says that it is full", func() bool {
						err = write()
						return problemStatus(err) != http.StatusServiceUnavailable
					})
					wantRefusal(t, err, http.StatusInsufficientStorage, "")
				}
				for _, link := range book.links {
					testkit.Must(t, book.visitOnce(link))
				}
			}
			wantOnlyRedirects()
			for _, end := range []func(){node.Kill, node.Stop} {
				short.take(v, 0) // This also takes the room that the node freed by removing its ballast.
				end()
				short.take(v, 0)
				node.Start()
				book.admin.Close()
				book.visitor.CloseIdleConnections()
				wantOnlyRedirects()
			}

			v.makeRoom()
			// The first refused create may have reached the log. Its retry then only reads, and shows nothing about
			// writes.
			node.Await("the refused create succeeds", func() bool { return book.createBulky(last) == nil })
			node.Await("writes are back", func() bool { return book.createBulky(last+1) == nil })
			v.awaitBallast(node, true)
			book.makeLinks("after", 3)
			book.checkAt(t, node, book.admin)
			node.Stop()
			node.Start()
			book.admin.Close()
			book.checkAt(t, node, book.admin)
		})
	}
}

func TestFullVolumeUnderOneReplicaCostsNoWrite(t *testing.T) {
	t.Parallel()
	for i, short := range []shortage{shortages[4], shortages[0], shortages[5]} {
		t.Run(short.name, func(t *testing.T) {
			t.Parallel()
			if i > 0 {
				useShippedBinary(t)
			}
			v := mountSmallVolume(t)
			c := startAlone(t, "--data", v.data(), "--loose-limit", short.looseLimit)
			small := c.boxes[0]
			c.addReplica(c.startBox(), false)
			c.addReplica(c.startBox(), false)
			front := c.edgeOf(t, c.startRouter())
			front.awaitReplicas(3)
			v.awaitBallast(small, true)
			load := startTraffic(front, "")

			// The box on the small volume founded the cluster, and so is the leader.
			short.begin(v)
			round := 0
			small.Await("it says that it takes no part", func() bool {
				round++
				testkit.Must(t, load.createBulky(round))
				return scrape(t, small)[`shortring_shard_writable{prefix="a"}`] == 0
			})
			load.goesOn()
			small.Kill()
			short.take(v, 0)
			small.Start()
			c.edgeOf(t, small).want("steady-0", sightOf("steady-0"))
			load.goesOn()

			v.makeRoom()
			c.awaitKeepingUp()
			v.awaitBallast(small, true)
			load.end()
			c.awaitHealthy()
			eachOf(c.boxes[1:], (*process).Kill)
			for _, link := range load.links {
				testkit.Must(t, load.visitOnce(link))
			}
		})
	}
}
