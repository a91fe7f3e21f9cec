//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
)

const (
	// roomPerClickedLink estimates the free space that a link of a corpus needs with its clicks, during compactions.
	roomPerClickedLink = 1200

	factsFile = "facts.json"
)

// corpusFacts is what must be known of a restored folder besides its size. It is stored beside the data folder.
type corpusFacts struct {
	End    time.Time `json:"end"`
	Token  string    `json:"token"`
	Owners []string  `json:"owners"`
}

// corpusNode is a node that holds a corpus. No link or click is ever added to it, so its folder can serve many runs.
type corpusNode struct {
	*scaleNode
	build  build
	size   int
	folder string
	facts  corpusFacts
	corpus *corpus
}

// corpusNodes are the nodes on which searches and totals are timed. They all run at once, so that their rounds can
// alternate.
type corpusNodes struct {
	// ours has a node of the measured binary for each size.
	ours []*corpusNode
	// compared is the one of ours that is compared with PostgreSQL and with the baseline.
	compared *corpusNode
	// baseline is nil if there is none, or if no totals are timed.
	baseline *corpusNode
}

// restoreCorpora starts the corpus nodes, and reports what each stores.
func (s *scale) restoreCorpora(ctx context.Context) error {
	nodes := &s.corpora
	for _, size := range s.plan.Sizes {
		n := &corpusNode{build: s.buildOf("shortring", s.Binary, s.Binary), size: size}
		nodes.ours = append(nodes.ours, n)
		if size <= baselineSize || nodes.compared == nil {
			nodes.compared = n
		}
	}
	all := slices.Clone(nodes.ours)
	if s.plan.includes(totalsStep) && s.Baseline != noBaseline {
		path, err := s.binaryOf(s.Baseline)
		if err != nil {
			return err
		}
		nodes.baseline = &corpusNode{build: s.buildOf(filepath.Base(s.Baseline), path, s.Baseline), size: nodes.compared.size}
		all = slices.Insert(all, 0, nodes.baseline)
	}
	if err := s.fillFolders(ctx, all); err != nil {
		return err
	}
	s.report.begin("Clicked links, restored from a backup")
	for _, n := range all {
		if err := s.startCorpusNode(ctx, n); err != nil {
			return fmt.Errorf("%s: %w", n, err)
		}
	}
	// A node's scrub would take CPU from the rounds of all the others.
	s.say("waiting for the scrubs to end")
	for _, n := range all {
		if _, err := n.awaitQuiet(ctx, idleShare); err != nil {
			return fmt.Errorf("%s: %w", n, err)
		}
	}
	return nil
}

func (n *corpusNode) String() string { return fmt.Sprintf("%s at %s", n.build.name, comma(n.size)) }

// fillFolders restores a folder for each node that has none from an earlier run.
func (s *scale) fillFolders(ctx context.Context, nodes []*corpusNode) (err error) {
	parent := s.Keep
	if parent == "" {
		parent, err = s.folder(s.Dir)
		if err != nil {
			return err
		}
	}
	end := time.Now().UTC()
	var missing []*corpusNode
	links := 0
	for _, n := range nodes {
		// The date is in the name because the clicks must end today.
		name := fmt.Sprintf("clicked-%s-%d-links-%s", url.PathEscape(n.build.name), n.size, end.Format(time.DateOnly))
		n.folder = filepath.Join(parent, name)
		if _, err := os.Stat(n.folder); err == nil {
			s.say("using " + n.folder)
			continue
		}
		missing = append(missing, n)
		links += n.size
	}
	if err := checkScaleRoom(parent, links*roomPerClickedLink); err != nil {
		return err
	}
	// The largest begins first, and the others take turns beside it.
	slices.SortStableFunc(missing, func(a, b *corpusNode) int { return cmp.Compare(b.size, a.size) })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for _, n := range missing {
		group.Go(func() error {
			began := time.Now()
			s.say("restoring " + n.String())
			if err := n.fill(ctx, newCorpus(n.size, end), s.urls); err != nil {
				return fmt.Errorf("%s: %w", n, err)
			}
			s.say(fmt.Sprintf("restoring %s took %.1f s", n, time.Since(began).Seconds()))
			return nil
		})
	}
	return group.Wait()
}

// fill makes the node's folder. It pipes a backup into the binary's own restore, because no visit can make a click
// of an earlier day.
func (n *corpusNode) fill(ctx context.Context, c *corpus, urls *urlMaker) error {
	empty, token, err := n.build.foundEmptyCluster(ctx)
	if err != nil {
		return err
	}
	dir, err := n.build.folder(filepath.Dir(n.folder))
	if err != nil {
		return err
	}
	var printed bytes.Buffer
	restore := program{path: n.build.Binary, args: []string{"restore", "-", "--data", "data", "--loose-limit=0"}, dir: dir}.command(ctx)
	restore.Stdout, restore.Stderr = &printed, &printed
	pipe, err := restore.StdinPipe()
	if err != nil {
		return err
	}
	if err := restore.Start(); err != nil {
		return err
	}
	if err := errors.Join(c.writeBackup(pipe, empty, urls), pipe.Close(), restore.Wait()); err != nil {
		return fmt.Errorf("shortring restore: %w\n%s", err, &printed)
	}
	facts, err := json.Marshal(corpusFacts{End: c.end, Token: token, Owners: empty.owners})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, factsFile), facts, 0o600); err != nil {
		return err
	}
	// The folder gets its name last, so that one which was left half filled is never used.
	return os.Rename(dir, n.folder)
}

// foundEmptyCluster founds a cluster with the owners of a corpus, dumps it, and stops it. It also returns the admin's
// token.
func (b *bench) foundEmptyCluster(ctx context.Context) (empty emptyCluster, token string, err error) {
	n, err := b.startNode(ctx, b.Dir, nil)
	if err != nil {
		return empty, "", err
	}
	defer n.stop()
	client := api.NewClient(n.url, n.token)
	defer client.Close()
	for owner := range corpusOwners {
		user, err := client.AddUser(ctx, api.UserFields{Name: fmt.Sprint("owner", owner), Role: "author"})
		if err != nil {
			return empty, "", err
		}
		empty.owners = append(empty.owners, user.ID)
	}
	status, err := client.Status(ctx)
	if err != nil {
		return empty, "", err
	}
	stream, err := client.Dump(ctx, "a")
	if err != nil {
		return empty, "", err
	}
	dump, err := io.ReadAll(stream)
	empty.id = status.Cluster
	empty.dump = bytes.NewReader(dump)
	return empty, n.token, errors.Join(err, stream.Close())
}

// startCorpusNode starts a node on its filled folder, and waits until it has built its indexes and come to rest.
func (s *scale) startCorpusNode(ctx context.Context, n *corpusNode) error {
	facts, err := os.ReadFile(filepath.Join(n.folder, factsFile))
	if err := errors.Join(err, json.Unmarshal(facts, &n.facts)); err != nil {
		return err
	}
	n.corpus = newCorpus(n.size, n.facts.End)
	s.say("starting " + n.String())
	started, err := n.build.startHTTPNodeIn(ctx, n.folder, nil, []string{"serve"})
	if err != nil {
		return err
	}
	started.token = n.facts.Token
	n.scaleNode = newScaleNode(started)
	if err := n.awaitIndexes(ctx); err != nil {
		return err
	}
	indexing := time.Since(n.started)
	_, err = n.awaitQuiet(ctx, scrubbingShare)
	if err := errors.Join(err, n.checkCount(ctx, n.size)); err != nil {
		return err
	}
	parts, err := n.diskParts()
	if err != nil {
		return err
	}
	perClick := float64(parts[clicksPart]) / float64(clicksPerLink*n.size)
	s.report.add(
		figure{name: n.String() + ", from its start to the end of indexing", unit: inSeconds, ours: indexing.Seconds()},
		figure{name: n.String() + ", disk a link, without clicks", unit: byteCount, ours: float64(withoutClicks(parts)) / float64(n.size)},
		figure{name: n.String() + ", disk a click", unit: byteCount, ours: perClick},
	)
	return nil
}
