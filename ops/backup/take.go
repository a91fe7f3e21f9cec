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
	// maxTries limits the attempts to copy one dump. The pause between attempts starts at firstPause and doubles, so
	// the attempts span about 16 s, which is long enough for an election or a router's restart.
	maxTries   = 7
	firstPause = 250 * time.Millisecond

	// maxPasses limits how often all prefixes are dumped. A pass is repeated if a handover ended while it ran.
	maxPasses = 5

	root = string(cluster.Root)
)

// Progress holds the callbacks through which Take reports how far it has come.
type Progress struct {
	// Begin is called at the start of each dump, with an estimate of the number of its records.
	Begin func(prefix string, records int64)
	// Copied is called at intervals with the number of records that have been copied from the current dump.
	Copied func(records int64)
	// Retrying is called with the reason whenever a dump or a pass has to be repeated.
	Retrying func(error)
}

// progressStep is the number of records that are copied between two calls of Progress.Copied.
const progressStep = 2048

// job holds the state of one call of Take.
type job struct {
	client   *api.Client
	began    time.Time
	to       *writer
	without  []string
	progress Progress
	// finished holds the description of each prefix's last finished dump.
	finished map[string]Prefix
	// catalog is the catalog that the latest dump contained. After the root's dump, it is nil only if the catalog's
	// record is damaged.
	catalog *cluster.Catalog
}

// Take writes a backup of the client's cluster, leaving out the prefixes that are listed in without. If it returns an
// error, the bytes that it has written are not a usable backup.
func Take(ctx context.Context, client *api.Client, to io.Writer, without []string, progress Progress) (Summary, error) {
	began := time.Now().UTC()
	status, err := client.Status(ctx)
	if err != nil {
		return Summary{}, err
	}
	head := header{ID: cluster.NewID(), Cluster: status.Cluster, Began: began, Without: without}
	for _, member := range status.Nodes {
		if address, err := netip.ParseAddrPort(member.Address); err == nil {
			head.Nodes = append(head.Nodes, node{ID: member.ID, Address: address, Prefix: member.Prefix})
		}
	}
	j := &job{client: client, began: began, without: without, progress: progress, finished: map[string]Prefix{}}
	j.to, err = newWriter(to, head)
	if err != nil {
		return Summary{}, err
	}
	owners := slices.DeleteFunc(ownersIn(status), func(prefix string) bool { return slices.Contains(without, prefix) })
	for range maxPasses {
		newOwners, err := j.dumpAll(ctx, owners)
		if err != nil {
			return Summary{}, err
		}
		if len(newOwners) == 0 {
			if err := j.to.finish(owners); err != nil {
				return Summary{}, err
			}
			return head.summary(owners, j.finished)
		}
		progress.Retrying(fmt.Errorf("prefix %s was handed over meanwhile; starting again", newOwners[0]))
		owners = append(owners, newOwners...)
	}
	return Summary{}, errors.New("prefixes keep being handed over; try again when that is done")
}

// ownersIn returns the prefixes that store their own keys. A prefix that is still joining is left out, because the root
// has its keys.
func ownersIn(status api.Status) (owners []string) {
	for _, prefix := range status.Prefixes {
		if prefix.State != string(cluster.Joining) {
			owners = append(owners, prefix.Prefix)
		}
	}
	return owners
}

// dumpAll makes one pass: it copies a dump of each prefix in owners. It returns the other prefixes whose handover has
// ended meanwhile, except those that are to be left out. If there are any, the root's dump may lack their keys.
func (j *job) dumpAll(ctx context.Context, owners []string) (newOwners []string, err error) {
	// The root is dumped last, so that its dump has every user whose links are in the other dumps.
	others := slices.DeleteFunc(slices.Clone(owners), func(prefix string) bool { return prefix == root })
	for _, prefix := range append(others, root) {
		if err := j.copyDumpWithRetries(ctx, prefix); err != nil {
			return nil, fmt.Errorf("prefix %s: %w", prefix, err)
		}
	}
	// The root drops a prefix's keys only after its catalog says that they have moved, and it dumps the catalog's
	// record after those keys. The catalog in the dump therefore shows every handover that removed a key from the dump.
	// The status is required only if that catalog is damaged.
	status, err := j.client.Status(ctx)
	if j.catalog == nil && err != nil {
		return nil, err
	}
	current := ownersIn(status)
	if j.catalog != nil {
		for _, prefix := range j.catalog.Owners() {
			current = append(current, string(prefix))
		}
	}
	slices.Sort(current)
	return slices.DeleteFunc(slices.Compact(current), func(prefix string) bool {
		return slices.Contains(owners, prefix) || slices.Contains(j.without, prefix)
	}), nil
}

// copyDumpWithRetries copies the dump of a prefix, and tries again after a failure. It does not retry if the backup
// cannot be written, or if the router refuses the request with a status below 500.
func (j *job) copyDumpWithRetries(ctx context.Context, prefix string) error {
	for try := 1; ; try++ {
		err := j.copyDump(ctx, prefix)
		problem, refused := errors.AsType[*api.Problem](err)
		switch {
		case j.to.writeErr != nil:
			return j.to.writeErr
		case err == nil, ctx.Err() != nil, try == maxTries, refused && problem.Status < http.StatusInternalServerError:
			return err
		}
		j.progress.Retrying(fmt.Errorf("prefix %s: %w; trying again", prefix, err))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(firstPause << (try - 1)):
		}
	}
}

// copyDump fetches the dump of a prefix and appends it to the backup. It decodes the frames and encodes them again
// instead of copying bytes, so that a connection which breaks at any point leaves no partial frame in the backup.
func (j *job) copyDump(ctx context.Context, name string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(wire.DumpSilence, cancel)
	body, err := j.client.Dump(ctx, name)
	timeout.Stop()
	if err != nil {
		return err
	}
	defer body.Close()

	var prefix Prefix
	dump := wire.NewDumpWriter(j.to)
	j.catalog = nil
	sink := prefix.describingSink(j.began, wire.DumpSink{
		Begin: func(dumpHeader wire.DumpHeader) error {
			if dumpHeader.Prefix != name {
				return fmt.Errorf("the router sent prefix %s instead", dumpHeader.Prefix)
			}
			if dumpHeader.Current == nil {
				prefix.Behind = prefix.Behind || !j.hasLeader(ctx, name)
				dumpHeader.Current = new(!prefix.Behind)
			}
			j.progress.Begin(name, dumpHeader.Records)
			return dump.Begin(dumpHeader)
		},
		Add: func(key string, data []byte) error {
			if prefix.Records%progressStep == 0 {
				j.progress.Copied(prefix.Records)
			}
			if key == cluster.CatalogKey {
				j.catalog = catalogIn(data)
			}
			return dump.Add(key, data)
		},
		Row: dump.AddRow,
	})
	end, err := wire.ReadDump(bufio.NewReader(wire.GiveUpOnSilence(body, cancel)), sink)
	if err != nil {
		return errors.Join(err, dump.Abort(err))
	}
	j.finished[name] = prefix
	return dump.End(end.Ahead)
}

// hasLeader reports whether the cluster's status shows a leader for a prefix. It is needed for a dump from a node of an
// earlier release, which does not say whether it has every acknowledged write.
func (j *job) hasLeader(ctx context.Context, name string) bool {
	status, _ := j.client.Status(ctx) // If the call fails, the status is empty and shows no leader.
	isLeader := func(replica api.Replica) bool { return replica.Role == api.RoleLeader }
	return slices.ContainsFunc(status.Prefixes, func(prefix api.Prefix) bool {
		return prefix.Prefix == name && slices.ContainsFunc(prefix.Nodes, isLeader)
	})
}

// catalogIn decodes the catalog from the stored bytes of its record. It returns nil if the record is damaged.
func catalogIn(data []byte) (catalog *cluster.Catalog) {
	if record, err := link.Decode(cluster.CatalogKey, data); err == nil {
		catalog, _ = cluster.CatalogIn(record)
	}
	return catalog
}
