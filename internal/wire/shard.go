// Package wire says what may be asked of a shard, and carries it over the network.
//
// A shard stores whole records and knows few rules: a write must carry the
// revision after the stored one, and "absent" is said only when it is certain.
// What a record holds, and who may change it, is the router's business.
//
// The older messages are rows of a fixed number of fields, and must never change. Newer ones are JSON or gob,
// and may gain fields. A node sends nothing that the cluster's format lacks: see package format.
package wire

import (
	"context"
	"io"
	"time"

	"shortring/internal/link"
)

// BeatInterval is the longest that a change stream is silent.
const BeatInterval = 250 * time.Millisecond

// ReadTimeout is how long a router waits for one replica's read. It leaves time to answer 503 within a second.
const ReadTimeout = 900 * time.Millisecond

// Shard is one replica of a prefix, in this process or across the network.
type Shard interface {
	Records
	Clicks
	Tables
	CatalogTurns
	RateLeases
	AuditLog

	// Peek is Get for visits. Any replica answers with the record that it has, which
	// may be old. For a key that it lacks, all but a sure leader say ErrNoLeader.
	Peek(ctx context.Context, keys []string) ([]Result, error)

	// Watch reports each change to the shard's keys from now on, until the
	// context ends or it fails. The first call of hear says that it has begun.
	Watch(ctx context.Context, hear func(News) error) error

	// Status says how full the replica is, and how it stands in its group.
	Status(ctx context.Context) (Status, error)

	// Loose reports whether a key is a file, and not in the pack.
	Loose(ctx context.Context, key string) (bool, error)

	// Pack begins to move all files to the pack. Status says when that is done.
	Pack(ctx context.Context) error

	// Dump writes a dump, which ReadDump reads.
	Dump(ctx context.Context, request DumpRequest, to io.Writer) error

	// Replicate answers a message from another replica's log.
	Replicate(ctx context.Context, message []byte) ([]byte, error)
}

// Replica is a Shard in this process, with what only its daemon may do.
type Replica interface {
	Shard

	// Fresh reports whether it has never stored anything.
	Fresh() bool

	// AwaitClaim returns once it has no claim to its prefix left to press, or the context ends.
	AwaitClaim(ctx context.Context)

	// BeginDuties starts the work that involves other nodes. It goes on until Close.
	BeginDuties()

	// TransferLeadership gives the lead to another replica, if it leads and there is one.
	TransferLeadership()

	// Close stops it. No other call may be under way.
	Close() error
}

// Records is a store of records: one shard, or all of them as one. Get and Put
// take many keys, so that calls can share a round trip and a sync, and answer
// each key by itself, in order.
type Records interface {
	// Get reads records, as they are after every write that was acknowledged before the call.
	Get(ctx context.Context, keys []string) ([]Result, error)

	// Put stores each record whose revision is one past the stored one; a new
	// key starts at 1. It returns once they are durable. After an error that is
	// not Refused they may or may not have been stored; putting the very same
	// record again is harmless.
	Put(ctx context.Context, writes []Write) ([]Result, error)

	// List returns links, newest first.
	List(ctx context.Context, query Query) (Page, error)
}

// Result is a shard's answer for one key.
type Result struct {
	// Data is the stored record: after a Get, and after a Put with ErrConflict.
	Data []byte
	Err  error
}

// Query asks for one page of a list.
type Query struct {
	Filter link.Filter `json:"filter"`
	// After is where the last page ended, or nil for the first.
	After *link.Position `json:"after,omitempty"`
	Limit int            `json:"limit"`
	// ByClicks puts the links that have clicks first, by their number.
	ByClicks bool `json:"by_clicks,omitempty"`
	// Prefixes are those whose keys the shard is asked for. If it does not hold
	// them all it answers ErrMoved, so an old catalog never makes a list short.
	Prefixes string `json:"prefixes"`
}

// FullPageBytes is the text past which a page takes no more links.
const FullPageBytes = 1 << 20

// Page is part of a list. A search that runs out of time returns a short page,
// even an empty one, so only Next says whether the list has ended.
type Page struct {
	Records []Listed
	// Next is how far the shard looked, or nil if it reached the end.
	Next *link.Position
	// Unreadable names keys that might belong on the page.
	Unreadable []string
	// Missing names the prefixes whose shards did not answer.
	Missing []string
}

// Listed is a record on a page of a list.
type Listed struct {
	link.Record
	// Rank is the link's number of clicks if the list is sorted by clicks, and otherwise 0.
	Rank int64
}

// Position returns the link's place in the list that it is on.
func (l Listed) Position() link.Position {
	if l.Rank > 0 {
		return link.Position{Clicks: l.Rank, Key: l.Key}
	}
	return l.Record.Position()
}
