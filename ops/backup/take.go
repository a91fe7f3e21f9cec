package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// The pause doubles, so the tries of one dump span 16 s: an election, or a router's restart.
	maxTries   = 7
	firstPause = 250 * time.Millisecond

	maxPasses = 5

	root = string(cluster.Root)
)

// Progress hears how a backup is getting on.
type Progress struct {
	// Begin is told of each dump, and about how many records it will have.
	Begin func(prefix string, records int64)
	// Copied is told how many the dump has had so far, now and then.
	Copied func(records int64)
	// Setback is told why some of the work is done again.
	Setback func(error)
}

// progressStep is how many records pass between two calls of Copied.
const progressStep = 2048

type taking struct {
	client   *api.Client
	began    time.Time
	to       *writer
	without  []string
	progress Progress
	whole    map[string]Prefix
	// catalog is the one in the root's latest dump, or nil if that is damaged.
	catalog *cluster.Catalog
}

// Take writes a backup of the client's cluster, but for the prefixes to do without. After an error, what was written is no backup.
func Take(ctx context.Context, client *api.Client, to io.Writer, without []string, progress Progress) (Summary, error) {
	began := time.Now().UTC()
	status, err := client.Status(ctx)
	if err != nil {
		return Summary{}, err
	}
	first := header{ID: cluster.NewID(), Cluster: status.Cluster, Began: began, Without: without}
	for _, member := range status.Nodes {
		if address, err := netip.ParseAddrPort(member.Address); err == nil {
			first.Nodes = append(first.Nodes, node{ID: member.ID, Address: address, Prefix: member.Prefix})
		}
	}
	t := &taking{client: client, began: began, without: without, progress: progress, whole: map[string]Prefix{}}
	if t.to, err = newWriter(to, first); err != nil {
		return Summary{}, err
	}
	owners := slices.DeleteFunc(ownersIn(status), func(prefix string) bool { return slices.Contains(without, prefix) })
	for range maxPasses {
		newcomers, err := t.pass(ctx, owners)
		if err != nil {
			return Summary{}, err
		}
		if len(newcomers) == 0 {
			if err := t.to.finish(owners); err != nil {
				return Summary{}, err
			}
			return first.summary(owners, t.whole)
		}
		progress.Setback(fmt.Errorf("prefix %s was handed over meanwhile; starting again", newcomers[0]))
		owners = append(owners, newcomers...)
	}
	return Summary{}, errors.New("prefixes keep being handed over; try again when that is done")
}

func ownersIn(status api.Status) (owners []string) {
	for _, prefix := range status.Prefixes {
		if prefix.State != string(cluster.Joining) {
			owners = append(owners, prefix.Prefix)
		}
	}
	return owners
}

// pass dumps the owners, and returns the prefixes that have become owners too.
func (t *taking) pass(ctx context.Context, owners []string) (newcomers []string, err error) {
	// The root is last, so that its catalog has every user whose links are in the backup.
	others := slices.DeleteFunc(slices.Clone(owners), func(prefix string) bool { return prefix == root })
	for _, prefix := range append(others, root) {
		if err := t.persist(ctx, prefix); err != nil {
			return nil, fmt.Errorf("prefix %s: %w", prefix, err)
		}
	}
	// A root drops a prefix's keys only after its catalog says that they have moved, and
	// dumps that record after them. So it tells of any handover that cost this dump a key.
	status, err := t.client.Status(ctx)
	if t.catalog == nil && err != nil {
		return nil, err
	}
	now := ownersIn(status)
	if t.catalog != nil {
		for _, prefix := range t.catalog.Owners() {
			now = append(now, string(prefix))
		}
	}
	slices.Sort(now)
	return slices.DeleteFunc(slices.Compact(now), func(prefix string) bool { return slices.Contains(owners, prefix) || slices.Contains(t.without, prefix) }), nil
}

// persist copies a prefix's dump, again if it breaks.
func (t *taking) persist(ctx context.Context, prefix string) error {
	for try := 1; ; try++ {
		err := t.copyDump(ctx, prefix)
		problem, refused := errors.AsType[*api.Problem](err)
		switch {
		case t.to.failure != nil:
			return t.to.failure
		case err == nil, ctx.Err() != nil, try == maxTries, refused && problem.Status < http.StatusInternalServerError:
			return err
		}
		t.progress.Setback(fmt.Errorf("prefix %s: %w; trying again", prefix, err))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(firstPause << (try - 1)):
		}
	}
}

// copyDump writes the frames anew, so that a stream which breaks anywhere leaves whole ones.
func (t *taking) copyDump(ctx context.Context, name string) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	unanswered := time.AfterFunc(wire.DumpSilence, giveUp)
	body, err := t.client.Dump(ctx, name)
	if unanswered.Stop(); err != nil {
		return err
	}
	defer body.Close()

	var prefix Prefix
	dump := wire.NewDumpWriter(t.to)
	t.catalog = nil
	last, err := wire.ReadDump(bufio.NewReader(wire.GiveUpOnSilence(body, giveUp)), prefix.describing(t.began, wire.DumpSink{
		Begin: func(begun wire.DumpHeader) error {
			if begun.Prefix != name {
				return fmt.Errorf("the router sent prefix %s instead", begun.Prefix)
			}
			if begun.Current == nil {
				prefix.Behind = prefix.Behind || !t.hasLeader(ctx, name)
				begun.Current = new(!prefix.Behind)
			}
			t.progress.Begin(name, begun.Records)
			return dump.Begin(begun)
		},
		Add: func(key string, data []byte) error {
			if prefix.Records%progressStep == 0 {
				t.progress.Copied(prefix.Records)
			}
			if key == cluster.CatalogKey {
				t.catalog = catalogIn(data)
			}
			return dump.Add(key, data)
		},
		Row: dump.AddRow,
	}))
	if err != nil {
		return errors.Join(err, dump.Abort(err))
	}
	t.whole[name] = prefix
	return dump.End(last.Ahead)
}

// hasLeader is asked about a node of an earlier release, whose dump does not say whether it has every write.
func (t *taking) hasLeader(ctx context.Context, name string) bool {
	status, _ := t.client.Status(ctx) // With no answer, no leader is known.
	return slices.ContainsFunc(status.Prefixes, func(prefix api.Prefix) bool {
		return prefix.Prefix == name && slices.ContainsFunc(prefix.Nodes, func(replica api.Replica) bool { return replica.Role == api.RoleLeader })
	})
}

// catalogIn returns nil for a record that is damaged.
func catalogIn(data []byte) (catalog *cluster.Catalog) {
	if record, err := link.Decode(cluster.CatalogKey, data); err == nil {
		catalog, _ = cluster.CatalogIn(record)
	}
	return catalog
}
