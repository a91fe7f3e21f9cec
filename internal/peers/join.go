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

	// eagerInterval is used in place of joinInterval while the node is alone, or has no catalog.
	eagerInterval = time.Second

	helloTimeout   = 2 * time.Second
	catalogTimeout = 5 * time.Second

	helloPath   = "/hello"
	catalogPath = "/catalog"
)

// hello is what a node tells another that is about to join it. Gossip silently drops the packets of a node that does
// not belong, so only this answer shows that node what is wrong.
type hello struct {
	Self    cluster.Member   `json:"self"`
	Members []cluster.Member `json:"members"`
}

// refusal is a reason why two nodes cannot work together, which trying again will not change.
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

// errPeerTooOld means that a peer cannot read the cluster's format. The peer is at fault, so this node goes on without
// that peer.
var errPeerTooOld = errors.New("upgrade that node")

// formatMismatch returns an error if either node cannot read the format that the other one speaks.
func formatMismatch(self, peer cluster.Member) error {
	switch {
	case peer.Speaks > self.LatestFormat():
		return fmt.Errorf("its cluster has format %d, and this node reads formats up to %d; %w",
			peer.Speaks, self.LatestFormat(), format.ErrTooNew)
	case peer.LatestFormat() < self.Speaks:
		return fmt.Errorf("it reads formats up to %d, and this cluster has format %d; %w", peer.LatestFormat(), self.Speaks, errPeerTooOld)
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

// joinAbsent tries to join every seed and known peer that gossip does not report as alive. It returns a seed's refusal
// if no node accepted this one, and this node has only just started or has never been in a cluster. At any other time
// the seed is more likely to be the one at fault, so the refusal is only logged.
func (n *Node) joinAbsent(starting bool) error {
	// A failure is logged when it first happens, and not at every try.
	known := n.joinFailures
	n.joinFailures = nil
	report := func(level slog.Level, message, address string, cause error) {
		failure := message + address
		n.joinFailures = append(n.joinFailures, failure)
		if !slices.Contains(known, failure) {
			n.config.Logger.Log(n.running, level, message, "address", address, "cause", cause)
		}
	}
	var seeds []netip.AddrPort
	for _, seed := range n.config.Seeds {
		// A seed is resolved at each try, since its name may come to exist, or move to another address.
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
		case errors.Is(err, errDuplicateNode) && (starting || !n.joined.Load()):
			// Another process runs with this node's id. If this process went on, it would take that process's place
			// when that process stopped.
			return err
		case errors.Is(err, errPeerTooOld):
			report(slog.LevelError, "a node cannot be joined", addresses[i].String(), err)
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
	absent := slices.Clone(seeds)
	members := n.Members()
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
		if err := n.bindToCluster(peer.Self.Cluster); err != nil {
			return err
		}
	}
	if err := mismatch(n.Self(), peer.Self); err != nil {
		return refusal{err}
	}
	// Refuse to join if this node is a restored root that has run alone, which shows in its catalog's higher epoch (a
	// counter that each restore raises). Its catalog and its links would replace the cluster's, although it never
	// checked whether the cluster's root is still running.
	theirs := peer.Self.Catalog
	if n.ranAlone && !n.joined.Load() && theirs.Revision > 0 && theirs.Epoch < n.config.Catalog.Version().Epoch {
		return refusal{errRanAlone}
	}
	if err := n.findDuplicateNode(peer.Members); err != nil {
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

// bindToCluster saves a cluster's id in a new node's folder, so that the node belongs for good to the first cluster
// that it meets. It does nothing if the node already has a cluster.
func (n *Node) bindToCluster(clusterID string) error {
	n.binding.Lock()
	defer n.binding.Unlock()
	if *n.clusterID.Load() != "" {
		return nil
	}
	if err := n.config.Folder.SaveClusterID(clusterID); err != nil {
		return refusal{err}
	}
	n.clusterID.Store(&clusterID)
	_ = n.gossip.UpdateNode(announceTimeout) // The node has no peer yet, so this does not wait.
	return nil
}

var errRanAlone = errors.New("this folder was restored or recovered, and has since run alone, " +
	"so it would replace that cluster's root and catalog unasked; " +
	"to add a replica, use an empty folder; to replace a root that is lost, restore again, and pass --join at the first start")

var errDuplicateNode = errors.New("two nodes cannot run on copies of one data folder")

// findDuplicateNode returns an error if another running process has this node's id. Routers would write to both, and
// each would lack the other's links.
func (n *Node) findDuplicateNode(members []cluster.Member) error {
	for _, member := range members {
		if member.ID != n.self.ID || member.Address == n.self.Address {
			continue
		}
		other, err := n.greet(member.Address)
		if err == nil && other.Self.ID == n.self.ID && other.Self.Started != n.self.Started {
			return fmt.Errorf("node %s is already running at %s: %w", n.self.ID, member.Address, errDuplicateNode)
		}
	}
	return nil
}

// fetchNewerCatalog fetches the catalog from each live peer that may have a better one, and reports whether all those
// fetches worked.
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

// wantsCatalogOf reports whether to fetch a peer's catalog: either that catalog is newer, or the peer holds the root
// and can confirm this node's catalog. This node's catalog needs confirming, because it may come from a file that was
// damaged before files had checksums, here or on another node.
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

// GatherCatalog asks every known peer for its catalog, whatever gossip has said so far, and keeps the newest. It fails
// if a running peer refuses this node's secret.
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
