package cluster

import "time"

// Limit is a rule of the rate limits. It allows so many requests on a route in a period: for each token, address or
// link, or for all requests together.
type Limit struct {
	Route string        `json:"route"`
	By    string        `json:"by"`
	Count int64         `json:"count"`
	Per   time.Duration `json:"per"`
	Burst int64         `json:"burst"`
	// User, if set, is the id of the only user to whom the rule applies.
	User string `json:"user,omitempty"`
	// Off turns the rule off, and with it any default rule of the same name.
	Off bool `json:"off,omitempty"`
}
