package peers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
)

const (
	// joinInterval is how often absent peers are tried. memberlist forgets a node
	// after 30 s, so without this a longer partition would never heal.
	joinInterval = 10 * time.Second

	// eagerInterval takes its place while the node is alone, or has no catalog.
	eagerInterval = time.Second

	helloTimeout   = 2 * time.Second
	catalogTimeout = 5 * time.Second

	helloPath   = "/hello"
	catalogPath = "/catalog"
)

// hello is what a node tells whoever is about to join it. Gossip drops a
// stranger's packets without a word, so this is where one learns what is wrong.
type hello struct {
	Self    cluster.Member   `json:"self"`
	Members []cluster.Member `json:"members"`
}

// refusal is a difference that no retry will mend.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// mismatch returns why a peer cannot work with this node, or nil if it can.
func mismatch(self, peer cluster.Member) error {
	if err := formatMismatch(self, peer); err != nil {
		return err
	}
	if peer.Cluster != self.Cluster {
		return fmt.Errorf("it is of cluster %s, and this node's data folder belongs to another cluster, %s", peer.Cluster, self.Cluster)
	}
	return nil
}

// formatMismatch returns an error if either node cannot read the format that the other one speaks.
func formatMismatch(self, peer cluster.Member) error {
	switch {
	case peer.Speaks > self.LatestFormat():
		return fmt.Errorf("its cluster has format %d, and this node reads formats up to %d; %w", peer.Speaks, self.LatestFormat(), format.ErrTooNew)
	case peer.LatestFormat() < self.Speaks:
		return fmt.Errorf("it reads formats up to %d, and this cluster has format %d; upgrade that node", peer.LatestFormat(), self.Speaks)
	}
	return nil
}

func (n *Node) keepJoining() {
	last := time.Now()
	for {
		select {
		case <-n.running.Done():
			return
		case <-time.After(eagerInterval):
		}
		if time.Since(last) < joinInterval && n.gossip.NumMembers() > 1 && n.config.Catalog.Current() != nil {
			continue
		}
		last = time.Now()
		n.roster.forget(n.config.Catalog.Current(), last)
		if err := n.joinAbsent(false); err != nil {
			n.stop(err)
		}
	}
}

// joinAbsent tries every seed and known peer that gossip does not hear from. It
// returns a seed's refusal if nobody took us, and the node has only just started
// or has never been in a cluster: later, the fault is likelier the seed's.
func (n *Node) joinAbsent(starting bool) error {
	// A trouble is logged when it begins, not at every try.
	known := n.troubles
	n.troubles = nil
	report := func(level slog.Level, message, address string, cause error) {
		trouble := message + address
		if n.troubles = append(n.troubles, trouble); !slices.Contains(known, trouble) {
			n.config.Logger.Log(n.running, level, message, "address", address, "cause", cause)
		}
	}
	var seeds []netip.AddrPort
	for _, seed := range n.config.Seeds {
		// Resolved each time, since a name may come to exist, or move.
		if address, err := resolve(seed); err == nil {
			seeds = append(seeds, address)
		} else {
			report(slog.LevelWarn, "a node to join cannot be found", seed, err)
		}
	}
	addresses := n.absentAddresses(seeds)
	outcomes := make([]error, len(addresses))
	var tries sync.WaitGroup
	for i, address := range addresses {
		tries.Go(func() { outcomes[i] = n.join(address) })
	}
	tries.Wait()

	for i, err := range outcomes {
		_, refused := errors.AsType[refusal](err)
		isSeed := slices.Contains(seeds, addresses[i])
		switch {
		case errors.Is(err, errTwin) && (starting || !n.joined.Load()): // it would take over when the other stops
			return err
		case refused && isSeed && n.gossip.NumMembers() == 1 && (starting || n.config.Catalog.Current() == nil):
			return fmt.Errorf("cannot join the node at %s: %w", addresses[i], err)
		case refused:
			report(slog.LevelError, "a node cannot be joined", addresses[i].String(), err)
		case err != nil && isSeed && starting:
			report(slog.LevelWarn, "a node to join does not answer; trying until it does", addresses[i].String(), err)
		}
	}
	return nil
}

func (n *Node) absentAddresses(seeds []netip.AddrPort) []netip.AddrPort {
	absent, members := slices.Clone(seeds), n.Members()
	for _, member := range members {
		absent = append(absent, member.Address)
	}
	slices.SortFunc(absent, netip.AddrPort.Compare)
	return slices.DeleteFunc(slices.Compact(absent), func(address netip.AddrPort) bool {
		return slices.ContainsFunc(members, func(m cluster.Member) bool { return m.Address == address && m.Alive() })
	})
}

func (n *Node) join(address netip.AddrPort) error {
	peer, err := n.greet(address)
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused
	}
	if err != nil {
		return err
	}
	if peer.Self.Cluster == "" {
		return errors.New("it has not met its own cluster yet")
	}
	if formatMismatch(n.Self(), peer.Self) == nil {
		if err := n.meetCluster(peer.Self.Cluster); err != nil {
			return err
		}
	}
	if err := mismatch(n.Self(), peer.Self); err != nil {
		return refusal{err}
	}
	// Its catalog would outrank the cluster's, and its links replace all newer ones, though it has asked nobody.
	if theirs := peer.Self.Catalog; n.hermit && !n.joined.Load() && theirs.Revision > 0 && theirs.Epoch < n.config.Catalog.Version().Epoch {
		return refusal{errRanAlone}
	}
	if err := n.findTwin(peer.Members); err != nil {
		return refusal{err}
	}
	_, err = n.gossip.Join([]string{address.String()})
	return err
}

func (n *Node) greet(address netip.AddrPort) (peer hello, err error) {
	ctx, cancel := context.WithTimeout(n.running, helloTimeout)
	defer cancel()
	err = n.fetchJSON(ctx, cluster.Member{Address: address}, helloPath, &peer)
	return peer, err
}

// meetCluster binds a new node's folder, for good, to the first cluster that it meets.
func (n *Node) meetCluster(clusterID string) error {
	n.meeting.Lock()
	defer n.meeting.Unlock()
	if *n.clusterID.Load() != "" {
		return nil
	}
	if err := n.config.Folder.SaveClusterID(clusterID); err != nil {
		return refusal{err}
	}
	n.clusterID.Store(&clusterID)
	_ = n.gossip.UpdateNode(announceTimeout) // it has no peer to wait for
	return nil
}

var errRanAlone = errors.New("this folder was restored or recovered, and has since run alone, so it would replace that cluster's root and catalog unasked; " +
	"to add a replica, use an empty folder; to replace a root that is lost, restore again, and pass --join at the first start")

var errTwin = errors.New("two nodes cannot run on copies of one data folder")

// findTwin looks for another process that has this node's id. Routers would
// write to both, and each would lack the other's links.
func (n *Node) findTwin(members []cluster.Member) error {
	for _, member := range members {
		if member.ID != n.self.ID || member.Address == n.self.Address {
			continue
		}
		if twin, err := n.greet(member.Address); err == nil && twin.Self.ID == n.self.ID && twin.Self.Started != n.self.Started {
			return fmt.Errorf("node %s is already running at %s: %w", n.self.ID, member.Address, errTwin)
		}
	}
	return nil
}

// fetchNewerCatalog reports whether no live peer has a newer catalog afterwards.
func (n *Node) fetchNewerCatalog() (current bool) {
	members := n.roster.all()
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	current = true
	for _, member := range members {
		if !member.Alive() || !n.wantsCatalogOf(member) {
			continue
		}
		ctx, cancel := context.WithTimeout(n.running, catalogTimeout)
		if catalog, err := n.fetchCatalog(ctx, member); err == nil {
			n.adoptCatalogOf(member, catalog)
		} else {
			current = false
		}
		cancel()
	}
	return current
}

// wantsCatalogOf reports whether a peer has a newer catalog, or can confirm the one that we hold.
// Ours may go back to a file that was damaged before it had a checksum, here or on another node.
func (n *Node) wantsCatalogOf(peer cluster.Member) bool {
	ours := n.config.Catalog
	if peer.Catalog.After(ours.Version()) {
		return true
	}
	confirms := peer.Catalog == ours.Version() || !ours.Checked()
	return confirms && !ours.CameFrom(cluster.FromRootNode) && n.isOtherRootNode(peer, ours.Current())
}

func (n *Node) adoptCatalogOf(peer cluster.Member, catalog *cluster.Catalog) {
	if catalog.ClusterFormat() > n.self.LatestFormat() {
		return // This node would misread it. The peers refuse this node, and the log says why.
	}
	from := cluster.FromCopy
	if n.isOtherRootNode(peer, catalog) {
		from = cluster.FromRootNode
	}
	n.config.Catalog.AdoptFrom(catalog, from)
}

func (n *Node) isOtherRootNode(peer cluster.Member, catalog *cluster.Catalog) bool {
	return catalog != nil && peer.ID != n.self.ID && catalog.Prefix(cluster.Root).Has(peer.ID)
}

// GatherCatalog asks every known peer for its catalog, whatever gossip has said so
// far, and keeps the newest. It fails if one that is running turns us away.
func (n *Node) GatherCatalog(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	members := slices.DeleteFunc(n.roster.all(), func(m cluster.Member) bool { return m.ID == n.self.ID })
	refusals := make([]error, len(members))
	var calls sync.WaitGroup
	for i, member := range members {
		calls.Go(func() {
			catalog, err := n.fetchCatalog(ctx, member)
			if _, refused := errors.AsType[refusal](err); refused {
				refusals[i] = fmt.Errorf("the node at %s cannot be asked for its catalog: %w", member.Address, err)
			} else if err == nil {
				n.adoptCatalogOf(member, catalog)
			}
		})
	}
	calls.Wait()
	return errors.Join(refusals...)
}
