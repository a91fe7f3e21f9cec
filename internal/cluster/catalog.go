// Package cluster holds what a node knows of its cluster: its own data folder and identity, the cluster's secret, and
// the catalog that all nodes share.
//
// Only the catalog says which nodes hold a prefix. The catalog is one record on the root, so it is as durable as a
// link. A *Catalog is never changed once other goroutines can see it: each change is made to a clone.
package cluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"shortring/internal/format"
	"shortring/internal/jsonrest"
	"shortring/internal/link"
)

const (
	// Root is the prefix whose shard holds the catalog, the accounts, and the keys of every prefix that has no node.
	Root = 'a'

	// CatalogKey is the catalog's key on the root.
	CatalogKey = "=catalog"
)

// Version tells which of two catalogs is the newer.
type Version struct {
	// Epoch is a counter that rises when the root is restored or recovered. It is compared before Revision, so the new
	// root's catalog counts as newer than any catalog that the old root went on to write.
	Epoch int64 `json:"epoch"`
	// Revision is the revision of the catalog's record.
	Revision uint64 `json:"revision"`
}

// After reports whether this version is the newer.
func (v Version) After(other Version) bool {
	return v.Epoch > other.Epoch || v.Epoch == other.Epoch && v.Revision > other.Revision
}

// Catalog holds the settings that every node must agree on.
type Catalog struct {
	Version
	// Format is the cluster's format. The catalog of format 1 leaves it out, so read it with ClusterFormat.
	Format format.Number `json:"format,omitempty"`
	// HashKey is the secret from which a link's key is derived when a create must be safe to retry. Cookies and cursors
	// are sealed with it too. It never changes, or a retry would miss the link that its first try made.
	HashKey []byte `json:"hash_key"`
	// Prefixes holds the prefixes that have a node, by their one character.
	Prefixes map[string]Prefix `json:"prefixes"`
	// Format1Users and Format1Tokens hold the accounts while the cluster has format 1, and are empty afterwards.
	// They pass through every change untouched, and only the package format1 reads them.
	Format1Users  json.RawMessage `json:"users,omitempty"`
	Format1Tokens json.RawMessage `json:"tokens,omitempty"`
	// Domains holds the domains by label. The default domain is among them only once it has been edited.
	Domains map[string]Domain `json:"domains,omitempty"`
	// Blocks holds the blocked and the allowed hosts. If Allowlist is set, a host that no entry covers is blocked.
	Blocks    map[string]Block `json:"blocks,omitempty"`
	Allowlist bool             `json:"allowlist,omitempty"`
	// Limits holds the rules of the rate limits by name. The default rules are not stored here.
	Limits map[string]Limit `json:"limits,omitempty"`
	// LastBackup is when the last complete backup began.
	LastBackup time.Time `json:"last_backup,omitzero"`

	// unknown holds the members of the stored catalog that this release has no field for, so that a change keeps them.
	unknown jsonrest.Unknown
}

// NewCatalog returns the first catalog of a cluster, in which the root is open on the founder's node.
func NewCatalog(founder string) *Catalog {
	return &Catalog{
		Version:  Version{Revision: 1},
		Format:   format.Latest,
		HashKey:  []byte(rand.Text()),
		Prefixes: map[string]Prefix{string(Root): {State: Open, Nodes: []string{founder}, Group: founder}},
	}
}

// CatalogIn reads the catalog out of its record.
func CatalogIn(record link.Record) (*Catalog, error) {
	var catalog Catalog
	unknown, err := jsonrest.Unmarshal(record.Content, &catalog)
	if err != nil {
		return nil, fmt.Errorf("decode the catalog: %w", err)
	}
	catalog.unknown = unknown
	return &catalog, catalog.Format.CheckReadable("the cluster")
}

// ClusterFormat returns the format that nodes may use with each other. For a nil catalog, that is the first format.
func (c *Catalog) ClusterFormat() format.Number {
	if c == nil {
		return format.First
	}
	return c.Format.OrFirst()
}

// Clone returns a copy of the catalog that may be changed.
func (c *Catalog) Clone() (*Catalog, error) {
	record, err := c.Record()
	if err != nil {
		return nil, err
	}
	return CatalogIn(record)
}

// Record returns the catalog as the root stores it.
func (c *Catalog) Record() (link.Record, error) {
	content, err := jsonrest.Marshal(c, c.unknown)
	if err != nil {
		return link.Record{}, fmt.Errorf("encode the catalog: %w", err)
	}
	return link.Record{Key: CatalogKey, Revision: c.Revision, State: link.Active, Content: content}, nil
}
