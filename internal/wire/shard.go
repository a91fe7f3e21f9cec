// Package wire says what may be asked of a shard, and carries it over the network.
//
// A shard stores entire records, and knows few rules: a write must carry the revision after the stored one, and a key
// is called absent only when that is certain. The router decides what a record holds, and who may change it.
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

// BeatInterval is the longest time between two messages of a change stream. With no change to report, a shard sends an
// empty message (a beat) to show that the stream is alive.
const BeatInterval = 250 * time.Millisecond

// ReadTimeout is how long a router waits for a read from one replica. It leaves time to answer 503 within a second.
const ReadTimeout = 900 * time.Millisecond

// Shard is one replica of a prefix, in this process or across the network.
type Shard interface {
	Records
	Clicks
	Tags
	Tables
	CatalogTurns
	RateLeases
	AuditLog

	// Peek reads records for visits. Unlike Get, any replica answers with the record that it has, which may be old. For
	// a key that it lacks, a replica answers ErrNoLeader unless it can confirm that it leads.
	Peek(ctx context.Context, keys []string) ([]Result, error)

	// Watch is the change stream. It passes each change to the shard's keys from now on to receive, until the context
	// ends or the stream fails. The first call of receive shows that the stream has begun.
	Watch(ctx context.Context, receive func(News) error) error

	// Status returns how full the replica is, and its state in its group.
	Status(ctx context.Context) (Status, error)

	// Loose reports whether a key's record is stored as a file of its own, and not in the pack (the Pebble store).
	Loose(ctx context.Context, key string) (bool, error)

	// Pack begins to move all records that are stored as files into the pack (the Pebble store). Status says when the
	// move is done.
	Pack(ctx context.Context) error

	// Dump writes a copy of the shard's data as a stream, which ReadDump reads.
	Dump(ctx context.Context, request DumpRequest, to io.Writer) error

	// Replicate answers a message from another replica's log.
	Replicate(ctx context.Context, message []byte) ([]byte, error)
}

// Replica is a Shard in this process, with the methods that only its own daemon may call.
type Replica interface {
	Shard

	// Fresh reports whether the replica has never stored anything.
	Fresh() bool

	// AwaitClaim waits until a restored or recovered replica has taken over its prefix from the nodes that held the
	// prefix before, or has given up trying, or the context ends. For any other replica it returns at once.
	AwaitClaim(ctx context.Context)

	// BeginDuties starts the replica's background work that involves other nodes. The work goes on until Close.
	BeginDuties()

	// TransferLeadership makes another replica the leader, if this one leads and there is another.
	TransferLeadership()

	// Close stops the replica. No other call may be under way.
	Close() error
}

// Records is a store of records: one shard, or all shards together. Get and Put take many keys, so that calls can share
// a round trip and a sync. They return one result for each key, in order.
type Records interface {
	// Get reads records, as they are after every write that was acknowledged before the call.
	Get(ctx context.Context, keys []string) ([]Result, error)

	// Put stores each record whose revision is one past the stored one; a new key starts at 1. It returns once the
	// records are durable. After an error for which Refused is false, they may or may not have been stored. Putting the
	// same record again is harmless.
	Put(ctx context.Context, writes []Write) ([]Result, error)

	// List returns links, newest first.
	List(ctx context.Context, query Query) (Page, error)
}

// Result is a shard's answer for one key.
type Result struct {
	// Data is the stored record. It is set after a Get, and after a Put that failed with ErrConflict.
	Data []byte
	Err  error
}

// Query asks for one page of a list.
type Query struct {
	Filter link.Filter `json:"filter"`
	// After is where the last page ended, or nil for the first.
	After *link.Position `json:"after,omitempty"`
	Limit int            `json:"limit"`
	// ByClicks puts the links that have clicks first, with the most clicked at the top.
	ByClicks bool `json:"by_clicks,omitempty"`
	// FirstPage is the job of the first page of a list by clicks, whose order this page is to follow.
	FirstPage Job `json:"first_page,omitempty"`
	// Backward asks for the links that come before After, with the nearest first.
	Backward bool `json:"backward,omitempty"`
	// Count asks for Page.Count. It needs a Job, and no After.
	Count bool `json:"count,omitempty"`
	// Job lets the shard look at all its links at once, where that is quicker than going through them in order.
	Job Job `json:"job,omitempty"`
	// Prefixes lists the prefixes whose links are asked for. A shard that does not hold them all answers ErrMoved, so a
	// caller with an old catalog never gets a list with links left out.
	Prefixes string `json:"prefixes"`
}

// Compare orders positions as the query's pages do.
func (q Query) Compare(a, b link.Position) int {
	if q.Backward {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// FullPageBytes is the amount of text at which a page takes no more links.
const FullPageBytes = 1 << 20

// Count says how many links match a filter. With Over, more than that many do.
type Count struct {
	Links int64 `json:"links"`
	Over  bool  `json:"over,omitempty"`
}

// Page is part of a list. A search without a Job that runs out of time returns a short page, even an empty one, so only
// Next says whether the list has ended.
type Page struct {
	Progress
	// Count is set if the query asks for it. A node of format 1 never sets it.
	Count   *Count
	Records []Listed
	// Next is the position in the list at which the shard stopped searching, or nil if it reached the end.
	Next *link.Position
	// Unreadable names the keys whose records are damaged, and which might belong on the page.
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
