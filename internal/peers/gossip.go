package peers

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strconv"
	"time"

	"shortring/internal/cluster"

	"github.com/hashicorp/memberlist"
)

// announceTimeout bounds the wait for news to spread; it goes on spreading afterwards.
const announceTimeout = 200 * time.Millisecond

func (n *Node) startGossip(bind netip.AddrPort) (err error) {
	config := memberlist.DefaultLANConfig()
	// Each run has a name of its own. memberlist refuses a known name at a new
	// address until it has given up on the old one, which takes many seconds.
	config.Name = n.self.ID + "-" + strconv.FormatInt(n.self.Started, 36)
	config.BindAddr, config.BindPort = bind.Addr().String(), int(bind.Port())
	config.AdvertiseAddr, config.AdvertisePort = n.self.Address.Addr().String(), int(n.self.Address.Port())
	config.EnableCompression = false // messages are small, and it is a fifth of the CPU while nodes join
	config.TCPTimeout = helloTimeout
	config.Delegate, config.Events, config.Alive = delegate{n}, delegate{n}, delegate{n}
	config.Logger = slog.NewLogLogger(n.config.Logger.With("part", "gossip").Handler(), slog.LevelDebug)
	keys := n.config.Secret.GossipKeys()
	if config.Keyring, err = memberlist.NewKeyring(keys, keys[0]); err != nil {
		return err
	}
	if n.gossip, err = memberlist.Create(config); err != nil {
		return fmt.Errorf("--cluster-listen: %w", err)
	}
	return nil
}

// announceCatalog tells peers of each newer catalog that this node holds, and of each change in its router's trouble.
func (n *Node) announceCatalog() {
	for {
		_, changed := n.config.Catalog.Watch()
		_ = n.gossip.UpdateNode(announceTimeout)
		select {
		case <-n.running.Done():
			return
		case <-changed:
		case <-n.troubleChanged:
		}
	}
}

// delegate is the node as memberlist sees it. Its methods run under
// memberlist's lock, and must not call back into it.
type delegate struct{ *Node }

func (d delegate) NodeMeta(int) []byte {
	meta, _ := json.Marshal(d.Self()) // a few short fields, far below the limit of 512 bytes
	return meta
}

// NotifyAlive keeps out what shares our secret but is not of our cluster.
func (d delegate) NotifyAlive(peer *memberlist.Node) error {
	var member cluster.Member
	if err := json.Unmarshal(peer.Meta, &member); err != nil {
		return err
	}
	if member.ID == d.self.ID && member.Started == d.self.Started {
		return nil
	}
	if member.Cluster == "" {
		return errors.New("it has not met its cluster yet")
	}
	return mismatch(d.Self(), member)
}

func (d delegate) NotifyJoin(peer *memberlist.Node)   { d.note(peer, time.Time{}, "a node is here") }
func (d delegate) NotifyUpdate(peer *memberlist.Node) { d.note(peer, time.Time{}, "") }
func (d delegate) NotifyLeave(peer *memberlist.Node)  { d.note(peer, time.Now(), "a node is gone") }

func (d delegate) note(peer *memberlist.Node, goneSince time.Time, news string) {
	if !d.calls.TryRLock() {
		return // memberlist's timers go on after its Shutdown
	}
	defer d.calls.RUnlock()
	member := cluster.Member{GoneSince: goneSince}
	if json.Unmarshal(peer.Meta, &member) != nil {
		return
	}
	d.roster.note(member)
	if news != "" && member.ID != d.self.ID {
		d.joined.Store(true)
		d.config.Logger.Info(news, "node", member.ID, "address", member.Address, "prefix", member.Prefix)
	}
}

// memberlist can also carry messages and state of ours. We send none.
func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}
