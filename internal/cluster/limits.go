package cluster

import "time"

// Limit is a rule of the rate limits: so many requests on a route in a period, for each token, address or link, or for all together.
type Limit struct {
	Route string        `json:"route"`
	By    string        `json:"by"`
	Count int64         `json:"count"`
	Per   time.Duration `json:"per"`
	Burst int64         `json:"burst"`
	// User, if set, is the id of the only one whom the rule is for.
	User string `json:"user,omitempty"`
	// Off keeps a default from applying.
	Off bool `json:"off,omitempty"`
}
