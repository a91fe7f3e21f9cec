//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"shortring/internal/api"
)

// filling says what a node holds when a scenario begins.
type filling struct {
	links int
	// files is how many of the links are files. It is also the node's --loose-limit, so the tree is full.
	files int
}

func (f filling) limitFlag() string { return fmt.Sprint("--loose-limit=", f.files) }

// startFilled starts an entrant of each build, on a copy of a filled folder.
func (b *bench) startFilled(ctx context.Context, f filling) ([]*entrant, error) {
	if err := b.needDisk(); err != nil {
		return nil, err
	}
	builds, err := b.builds()
	if err != nil {
		return nil, err
	}
	// Each build has a filled folder and a copy of it.
	folders := 2 * len(builds)
	if err := errors.Join(checkScaleRoom(b.Dir, folders*f.links*roomPerLink), checkRoom(b.Dir, uint64(folders*f.files))); err != nil {
		return nil, err
	}
	// The baseline starts first, and all settle at the end, so that it counts its files while the next folder is made.
	entrants := make([]*entrant, len(builds))
	for i, x := range slices.Backward(builds) {
		entrants[i], err = x.startCopy(ctx, f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", x.name, err)
		}
	}
	for _, e := range entrants {
		if err := e.awaitOpened(ctx, f.files); err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
		if err := errors.Join(e.checkCount(ctx, f.links), e.rest(ctx)); err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
	}
	b.say("the nodes are at rest")
	return entrants, nil
}

func (x build) startCopy(ctx context.Context, f filling) (*entrant, error) {
	filled, err := x.filledFolder(ctx, f)
	if err != nil {
		return nil, err
	}
	keys, err := os.ReadFile(filepath.Join(filled, "keys"))
	if err != nil {
		return nil, err
	}
	// Removing a full tree takes minutes and keeps the disk busy, so it waits until all scenarios have ended.
	dir, err := os.MkdirTemp(x.scratch, "copy-")
	if err != nil {
		return nil, err
	}
	x.say("copying the folder of " + x.name)
	copying := program{path: "cp", args: []string{"--archive", filepath.Join(filled, "data"), dir}}
	if printed, err := copying.command(ctx).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("cp: %w\n%s", err, printed)
	}
	// Otherwise the node's first syncs would wait for the whole copy.
	if err := flush(dir); err != nil {
		return nil, err
	}
	n, err := x.startHTTPNodeIn(ctx, dir, nil, []string{"serve", f.limitFlag()})
	if err != nil {
		return nil, err
	}
	n.token, err = readToken(filepath.Join(dir, "data"))
	return &entrant{node: n, name: x.name, keys: keys}, err
}

// awaitOpened waits until the node has migrated its folder, and reports a tree that is full or nearly so. A release
// that counts its files at each start reports too few until it has done that.
func (n *node) awaitOpened(ctx context.Context, files int) error {
	ctx, cancel := context.WithTimeout(ctx, packTimeout)
	defer cancel()
	client := api.NewClient(n.url, n.token)
	defer client.Close()
	for {
		loose, looseErr := n.metric(ctx, looseSeries)
		status, err := client.Status(ctx)
		if err := errors.Join(looseErr, err); err != nil {
			return err
		}
		if loose >= files*95/100 && status.Prefixes[0].Nodes[0].Migration == nil {
			return nil
		}
		if err := pause(ctx, idlePollInterval); err != nil {
			return fmt.Errorf("the node still migrates, or reports only %s of %s files: %w", comma(loose), comma(files), err)
		}
	}
}

// filledFolder returns a folder that holds the data folder of a stopped node, and a file of its keys in random order.
// It fills one unless an earlier scenario or run has. By default each binary fills its own, because a migrated folder
// keeps the tables of the older binary, and with them some of its costs.
func (x build) filledFolder(ctx context.Context, f filling) (string, error) {
	// A commit is known by its name, and a file by its content.
	id := x.filler
	if binary, err := os.ReadFile(x.filler); err == nil {
		id = fmt.Sprintf("%.6x", sha256.Sum256(binary))
	}
	filled := filepath.Join(x.Keep, fmt.Sprintf("filled-%s-%d-links-%d-files", url.PathEscape(id), f.links, f.files))
	if _, err := os.Stat(filled); err == nil {
		return filled, nil
	}
	binary, err := x.binaryOf(x.filler)
	if err != nil {
		return "", err
	}
	x.say(fmt.Sprintf("filling a folder for %s with %s links, of which %s are files", x.name, comma(f.links), comma(f.files)))
	n, err := x.buildOf(x.name, binary, x.filler).startNode(ctx, x.Keep, nil, f.limitFlag())
	if err != nil {
		return "", err
	}
	s := &scale{bench: x.bench, node: newScaleNode(n), urls: madeUpURLs()}
	defer s.node.client.Close()
	if err := s.bulkLoad(ctx, n.token, f.links-f.files); err != nil {
		return "", err
	}
	if err := s.createLoose(ctx, f.files); err != nil {
		return "", err
	}
	if err := n.settle(ctx); err != nil {
		return "", err
	}
	n.stop()
	if err := os.WriteFile(filepath.Join(n.dir, "keys"), shuffled(s.stored.keys), 0o600); err != nil {
		return "", err
	}
	// The folder gets its name last, so that one which was left half filled is never used.
	return filled, os.Rename(n.dir, filled)
}

// shuffled returns concatenated keys in random order, so that files and packed links are equally popular.
func shuffled(keys []byte) []byte {
	mixed := make([]byte, 0, len(keys))
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(keys) / keyBytes) {
		mixed = append(mixed, keys[i*keyBytes:][:keyBytes]...)
	}
	return mixed
}
