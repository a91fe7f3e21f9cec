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

// announceTimeout bounds the wait for a change in this node's description to spread by gossip. The change goes on
// spreading after the timeout.
const announceTimeout = 200 * time.Millisecond

func (n *Node) startGossip(bind netip.AddrPort) (err error) {
	config := memberlist.DefaultLANConfig()
	// The gossip name includes the start time, so that it differs after each restart. memberlist refuses a known name
	// at a new address until it has given up on the old address, which takes many seconds.
	config.Name = n.self.ID + "-" + strconv.FormatInt(n.self.Started, 36)
	config.BindAddr = bind.Addr().String()
	config.BindPort = int(bind.Port())
	config.AdvertiseAddr = n.self.Address.Addr().String()
	config.AdvertisePort = int(n.self.Address.Port())
	// The messages are small, and compressing them takes a fifth of the CPU time while nodes join.
	config.EnableCompression = false
	config.TCPTimeout = helloTimeout
	config.Delegate = delegate{n}
	config.Events = delegate{n}
	config.Alive = delegate{n}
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

// keepAnnouncing gossips this node's description again whenever its catalog or its router's trouble changes.
func (n *Node) keepAnnouncing() {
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

// delegate implements the callbacks through which memberlist, the gossip library, talks to the node. Its methods run
// under memberlist's lock, and must not call back into memberlist.
type delegate struct{ *Node }

func (d delegate) NodeMeta(int) []byte {
	// The description has a few short fields, and is far below memberlist's limit of 512 bytes.
	meta, _ := json.Marshal(d.Self())
	return meta
}

// NotifyAlive refuses a node that has our secret, but is of another cluster or cannot work with our format.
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

func (d delegate) NotifyJoin(peer *memberlist.Node) {
	d.updateMember(peer, time.Time{}, "a node is here")
}
func (d delegate) NotifyUpdate(peer *memberlist.Node) { d.updateMember(peer, time.Time{}, "") }
func (d delegate) NotifyLeave(peer *memberlist.Node) {
	d.updateMember(peer, time.Now(), "a node is gone")
}

// updateMember puts what gossip says of a peer into the roster, and logs a message unless that is empty.
func (d delegate) updateMember(peer *memberlist.Node, goneSince time.Time, message string) {
	if !d.calls.TryRLock() {
		// The node is closed. memberlist's timers go on firing after its Shutdown.
		return
	}
	defer d.calls.RUnlock()
	member := cluster.Member{GoneSince: goneSince}
	if json.Unmarshal(peer.Meta, &member) != nil {
		return
	}
	d.roster.update(member)
	if message != "" && member.ID != d.self.ID {
		d.joined.Store(true)
		d.config.Logger.Info(message, "node", member.ID, "address", member.Address, "prefix", member.Prefix)
	}
}

// NotifyMsg and the three methods below do nothing. memberlist offers them for carrying an application's own messages
// and state, and shortring sends none.
func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}
