package cluster

import (
	"errors"
	"slices"
	"strings"
	"time"

	"shortring/ring"
)

// AllPrefixes holds every prefix that a key can have, in the order in which they open.
const AllPrefixes = ring.Alphabet + string(ring.Other)

// PrefixState says which stage of its life a prefix has reached.
type PrefixState string

// The states of a prefix that has a node, in their usual order.
const (
	Joining PrefixState = "joining" // The prefix's nodes are copying its keys from the root.
	Standby PrefixState = "standby" // The prefix holds its aliases, and waits to be opened.
	Open    PrefixState = "open"    // New links get generated keys with this prefix.
	Sealed  PrefixState = "sealed"  // No more keys are generated with this prefix.
)

// Prefix is what the catalog says of one prefix.
type Prefix struct {
	State PrefixState `json:"state"`
	// Group identifies the prefix's raft group. A handover, a restore and a recovery each begin a new group.
	Group string `json:"group"`
	// Nodes holds the replicas that are to vote. The first of them begins the raft group.
	Nodes []string `json:"nodes"`
	// ReadOnly holds the replicas that are not to vote.
	ReadOnly []string  `json:"read_only,omitempty"`
	Sealed   time.Time `json:"sealed,omitzero"`
	// KeepOpen says that an operator opened the prefix although it was full.
	KeepOpen bool `json:"keep_open,omitempty"`
}

// MaxReplicas bounds a prefix's replicas, counting both those that vote and those that do not.
const MaxReplicas = 9

// Replicas returns all the nodes that are to hold the prefix, voters first.
func (p Prefix) Replicas() []string {
	return slices.Concat(p.Nodes, p.ReadOnly)
}

// Has reports whether the node is to hold the prefix.
func (p Prefix) Has(node string) bool {
	return slices.Contains(p.Nodes, node) || slices.Contains(p.ReadOnly, node)
}

// Matches reports whether a raft group's voters and other members are exactly the replicas that the prefix is to have.
func (p Prefix) Matches(voters, others []string) bool {
	same := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	return same(p.Nodes, voters) && same(p.ReadOnly, others)
}

// ParsePrefix returns the prefix that a name stands for, or an error if that is not a prefix which can have a node.
func ParsePrefix(name string) (byte, error) {
	if len(name) != 1 || strings.IndexByte(ring.Alphabet, name[0]) < 0 {
		return 0, errors.New("must be one character: a to z, A to Z or 0 to 9")
	}
	return name[0], nil
}

// Prefix returns a prefix's entry, which is zero if the prefix has no node or the catalog is nil.
func (c *Catalog) Prefix(prefix byte) Prefix {
	if c == nil {
		return Prefix{}
	}
	return c.Prefixes[string(prefix)]
}

// Owner returns the prefix whose shard holds this prefix's keys. That is the root until the prefix has been handed
// over, and the prefix itself from then on.
func (c *Catalog) Owner(prefix byte) byte {
	if state := c.Prefix(prefix).State; state == "" || state == Joining {
		return Root
	}
	return prefix
}

// InState returns the prefixes that are in any of the states, in the order in which they open.
func (c *Catalog) InState(states ...PrefixState) []byte {
	var found []byte
	// The loop is over the catalog's prefixes, which are usually far fewer than the alphabet's, because every create
	// calls InState.
	for name, prefix := range c.Prefixes {
		if slices.Contains(states, prefix.State) {
			found = append(found, name[0])
		}
	}
	slices.SortFunc(found, func(a, b byte) int { return strings.IndexByte(ring.Alphabet, a) - strings.IndexByte(ring.Alphabet, b) })
	return found
}

// Owners returns the prefixes whose shards hold keys.
func (c *Catalog) Owners() []byte {
	return c.InState(Standby, Open, Sealed)
}

// HandedOver returns the prefixes that have moved from the root to nodes of their own. The root may still have copies
// of their keys, but does not answer for those keys.
func (c *Catalog) HandedOver() string {
	return string(slices.DeleteFunc(c.Owners(), func(prefix byte) bool { return prefix == Root }))
}

// OwnedBy returns the prefixes whose keys the owner's shard holds.
func (c *Catalog) OwnedBy(owner byte) []byte {
	return slices.DeleteFunc([]byte(AllPrefixes), func(prefix byte) bool { return c.Owner(prefix) != owner })
}

// PrefixOn returns the prefix that the catalog gives to a node, or 0.
func (c *Catalog) PrefixOn(node string) byte {
	for name, prefix := range c.Prefixes {
		if prefix.Has(node) {
			return name[0]
		}
	}
	return 0
}

// SetState moves a prefix to another state.
func (c *Catalog) SetState(prefix byte, state PrefixState, now time.Time) {
	entry := c.Prefix(prefix)
	entry.State = state
	entry.Sealed = time.Time{}
	entry.KeepOpen = false
	if state == Sealed {
		entry.Sealed = now.UTC()
	}
	c.Prefixes[string(prefix)] = entry
}
