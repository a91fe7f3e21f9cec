package cluster

import "time"

// Block says whether links may lead to a host and its subdomains.
type Block struct {
	// Allow makes it an exception to wider blocks, and an entry of the allowlist.
	Allow   bool      `json:"allow,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
}
