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

// PrefixState is where a prefix is in its life.
type PrefixState string

// The states of a prefix that has a node, in their usual order.
const (
	Joining PrefixState = "joining" // its nodes are copying the keys that are parked on the root
	Standby PrefixState = "standby" // holds its aliases, and waits to be opened
	Open    PrefixState = "open"    // gets generated keys
	Sealed  PrefixState = "sealed"  // gets no more generated keys
)

// Prefix is what the catalog says of one prefix.
type Prefix struct {
	State PrefixState `json:"state"`
	// Group names one history of the prefix's log. A join, a restore and a recovery each begin another.
	Group string `json:"group"`
	// Nodes are the replicas that are to vote. The first begins the group.
	Nodes []string `json:"nodes"`
	// ReadOnly are the replicas that are not.
	ReadOnly []string  `json:"read_only,omitempty"`
	Sealed   time.Time `json:"sealed,omitzero"`
	// KeepOpen says that an operator opened the prefix although it was full.
	KeepOpen bool `json:"keep_open,omitempty"`
}

// MaxReplicas bounds a prefix's nodes, of both kinds together.
const MaxReplicas = 9

// Replicas returns all the nodes that are to hold the prefix, voters first.
func (p Prefix) Replicas() []string {
	return slices.Concat(p.Nodes, p.ReadOnly)
}

// Has reports whether the node is to hold the prefix.
func (p Prefix) Has(node string) bool {
	return slices.Contains(p.Nodes, node) || slices.Contains(p.ReadOnly, node)
}

// Matches reports whether a group's members are just those that the prefix is to have.
func (p Prefix) Matches(voters, others []string) bool {
	same := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	return same(p.Nodes, voters) && same(p.ReadOnly, others)
}

// ParsePrefix checks the name of a prefix that can have a node.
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

// Owner returns the prefix whose shard holds this prefix's keys: itself, or the
// root while it is parked. A prefix that has left the root never goes back.
func (c *Catalog) Owner(prefix byte) byte {
	if state := c.Prefix(prefix).State; state == "" || state == Joining {
		return Root
	}
	return prefix
}

// InState returns the prefixes that are in any of the states, in the order in which they open.
func (c *Catalog) InState(states ...PrefixState) []byte {
	var found []byte
	for name, prefix := range c.Prefixes { // far fewer than the alphabet, as a rule, and every create asks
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

// HandedOver returns the prefixes whose keys the root may still have, but holds no more.
func (c *Catalog) HandedOver() string {
	return string(slices.DeleteFunc(c.Owners(), func(prefix byte) bool { return prefix == Root }))
}

// OwnedBy returns the prefixes whose keys an owner holds.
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
	entry.State, entry.Sealed, entry.KeepOpen = state, time.Time{}, false
	if state == Sealed {
		entry.Sealed = now.UTC()
	}
	c.Prefixes[string(prefix)] = entry
}
