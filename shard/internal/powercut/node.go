package powercut

import (
	"errors"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// node is a file or a directory, with enough history to produce every state that a cut could leave. Pebble's own
// crashable filesystem is not enough, because in it a removal never reaches the disk before it is synced.
type node struct {
	// names holds the entries of a directory, and is nil for a file. For each name it lists the nodes that the name has
	// referred to, from the durable one to the present one. A nil node means that the name was absent.
	names map[string][]*node
	// content holds a file's bytes. The first durableBytes of them have been synced, and the rest were appended since.
	content      []byte
	durableBytes int
	// overwrites holds the writes at an offset since the last sync, which content does not have yet.
	overwrites []overwrite
}

func newDir() *node {
	return &node{names: map[string][]*node{}}
}

// find returns the node that is at a path at present, or nil if there is none.
func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." {
			continue
		}
		values := n.names[name]
		if len(values) == 0 || values[len(values)-1] == nil {
			return nil
		}
		n = values[len(values)-1]
	}
	return n
}

// set makes a path refer to value, or removes the path if value is nil. The path's directory must exist.
func (n *node) set(path string, value *node) {
	dir, name := n.find(filepath.Dir(path)), filepath.Base(path)
	if len(dir.names[name]) == 0 {
		dir.names[name] = []*node{nil}
	}
	dir.names[name] = append(dir.names[name], value)
}

// sync makes the present content of a file, or the present entries of a directory, durable.
func (n *node) sync() {
	for _, write := range n.overwrites {
		n.content = write.onto(n.content)
	}
	n.overwrites = nil
	n.durableBytes = len(n.content)
	for name, values := range n.names {
		n.names[name] = values[len(values)-1:]
		if n.names[name][0] == nil {
			delete(n.names, name)
		}
	}
}

func (n *node) syncAll() {
	n.sync()
	for _, values := range n.names {
		values[0].syncAll()
	}
}

// outcome decides at random what one cut does to the changes that were not synced.
type outcome struct {
	*rand.Rand
	// names is the probability that the last change to a name has reached the disk. bytes is the probability that all
	// of a file's unsynced bytes have.
	names, bytes float64
}

func newOutcome(random *rand.Rand) outcome {
	chances := []float64{0, 0.5, 0.9, 1}
	return outcome{Rand: random, names: chances[random.IntN(len(chances))], bytes: chances[random.IntN(len(chances)-1)]}
}

// afterCut returns a copy of the node as the cut leaves it. Everything in the copy is durable.
func (n *node) afterCut(outcome outcome) *node {
	if n.names == nil {
		content := slices.Concat(n.content[:n.durableBytes], outcome.tear(n.content[n.durableBytes:]))
		content = outcome.scatter(content, n.overwrites)
		return &node{content: content, durableBytes: len(content)}
	}
	dir := newDir()
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		if value := outcome.pick(n.names[name]); value != nil {
			dir.names[name] = []*node{value.afterCut(outcome)}
		}
	}
	return dir
}

// pick chooses which of the nodes that a name has referred to survives the cut.
func (o outcome) pick(values []*node) *node {
	switch {
	case o.names == 0 || len(values) == 1:
		return values[0]
	case o.Float64() < o.names:
		return values[len(values)-1]
	}
	return values[o.IntN(len(values)-1)]
}

// tear returns what is left of a file's unsynced bytes. They may be intact, lost, cut short or partly zeroed.
func (o outcome) tear(written []byte) []byte {
	if len(written) == 0 || o.Float64() < o.bytes {
		return written
	}
	torn := slices.Clone(written)
	at := o.IntN(len(written))
	switch o.IntN(4) {
	case 0:
		return nil
	case 1:
		return torn[:at]
	case 2:
		clear(torn[at:])
	default:
		clear(torn[:at+1])
	}
	return torn
}

// copyTo creates the node's files in live. Everything in the node must be durable.
func (n *node) copyTo(live vfs.FS, path string) error {
	if n.names == nil {
		file, err := live.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		_, err = file.Write(slices.Clone(n.content)) // Pebble's files may modify the slice that they are given.
		return errors.Join(err, file.Close())
	}
	err := live.MkdirAll(path, 0)
	for name, values := range n.names {
		err = errors.Join(err, values[0].copyTo(live, filepath.Join(path, name)))
	}
	return err
}
