package wire

import "time"

// JobKeptFor is how long a shard keeps the work of a Job while no call asks for it.
const JobKeptFor = time.Minute

// Job names a query that may take longer than one call. A shard works on it for a moment, answers with its Progress,
// and goes on from there when the same query comes again with the same job. It begins anew if it has forgotten the
// work. A query whose job is empty is answered in one call.
type Job string

// Progress is part of the answer to a query with a Job.
type Progress struct {
	// Unfinished says that the rest of the answer is empty, and that the caller must ask again.
	Unfinished bool `json:"unfinished,omitempty"`
	// Done is the share of an unfinished job's work that has been done, from 0 to 1.
	Done float64 `json:"done,omitempty"`
}

// Join adds the progress of another shard. A job has come only as far as its slowest shard.
func (p *Progress) Join(other Progress) {
	if other.Unfinished && (!p.Unfinished || other.Done < p.Done) {
		*p = other
	}
}
