package wire

import (
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
)

// upgradeGrace is how long a node that holds no prefix can still hold up the move to the latest format after gossip has
// lost contact with it. The time covers several tries to join absent peers, so that a node which has only just started
// does not overlook a running node.
const upgradeGrace = 30 * time.Second

// NotUpgraded returns the ids of the nodes that keep the cluster from moving to the latest format. A replica that the
// catalog names is listed until it is known to read that format, even if the replica is not running.
func (d *Directory) NotUpgraded(catalog *cluster.Catalog) []string {
	var upgraded, waitedFor []string
	for _, member := range slices.Concat(d.Members(), d.Unreachable) {
		switch {
		case member.LatestFormat() >= format.Latest:
			upgraded = append(upgraded, member.ID)
		case member.Alive() || time.Since(member.GoneSince) < upgradeGrace:
			waitedFor = append(waitedFor, member.ID)
		}
	}
	for _, prefix := range catalog.Prefixes {
		waitedFor = append(waitedFor, prefix.Replicas()...)
	}
	waitedFor = slices.DeleteFunc(waitedFor, func(node string) bool { return slices.Contains(upgraded, node) })
	slices.Sort(waitedFor)
	return slices.Compact(waitedFor)
}
