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

// node is a file or a directory, with all that a cut could make of it. Pebble's own
// crashable filesystem would not do: in it a removal never lands before its sync.
type node struct {
	// names is nil for a file. Each name has its durable value first, and its present one last. nil is absent.
	names map[string][]*node
	// content only grows. Its first bytes are durable.
	content      []byte
	durableBytes int
}

func newDir() *node {
	return &node{names: map[string][]*node{}}
}

// find returns nil if there is nothing at the path.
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

// set gives a path, whose directory exists, a new value.
func (n *node) set(path string, value *node) {
	dir, name := n.find(filepath.Dir(path)), filepath.Base(path)
	if len(dir.names[name]) == 0 {
		dir.names[name] = []*node{nil}
	}
	dir.names[name] = append(dir.names[name], value)
}

func (n *node) sync() {
	n.durableBytes = len(n.content)
	for name, values := range n.names {
		if n.names[name] = values[len(values)-1:]; n.names[name][0] == nil {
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

// luck decides what becomes of all that was not synced at one cut.
type luck struct {
	*rand.Rand
	// names and bytes are the chances that one has landed as it last was.
	names, bytes float64
}

func newLuck(random *rand.Rand) luck {
	chances := []float64{0, 0.5, 0.9, 1}
	return luck{Rand: random, names: chances[random.IntN(len(chances))], bytes: chances[random.IntN(len(chances)-1)]}
}

// afterCut returns a copy in which all is durable.
func (n *node) afterCut(luck luck) *node {
	if n.names == nil {
		content := slices.Concat(n.content[:n.durableBytes], luck.tear(n.content[n.durableBytes:]))
		return &node{content: content, durableBytes: len(content)}
	}
	dir := newDir()
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		if value := luck.pick(n.names[name]); value != nil {
			dir.names[name] = []*node{value.afterCut(luck)}
		}
	}
	return dir
}

func (l luck) pick(values []*node) *node {
	switch {
	case l.names == 0 || len(values) == 1:
		return values[0]
	case l.Float64() < l.names:
		return values[len(values)-1]
	}
	return values[l.IntN(len(values)-1)]
}

func (l luck) tear(written []byte) []byte {
	if len(written) == 0 || l.Float64() < l.bytes {
		return written
	}
	torn, at := slices.Clone(written), l.IntN(len(written))
	switch l.IntN(4) {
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

// copyTo makes the files of a node in which all is durable.
func (n *node) copyTo(live vfs.FS, path string) error {
	if n.names == nil {
		file, err := live.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		_, err = file.Write(slices.Clone(n.content)) // a write may spoil what it is given
		return errors.Join(err, file.Close())
	}
	err := live.MkdirAll(path, 0)
	for name, values := range n.names {
		err = errors.Join(err, values[0].copyTo(live, filepath.Join(path, name)))
	}
	return err
}
