package cluster

import "time"

// Block says whether links may lead to a host and its subdomains.
type Block struct {
	// Allow says that links may lead to the host. The entry is then an exception to wider blocks, and part of the
	// allowlist.
	Allow   bool      `json:"allow,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
}
