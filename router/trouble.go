package router

import "shortring/internal/cluster"

// announceProxy tells the cluster of a proxy that is not configured. An empty address takes that back.
func (c Config) announceProxy(address string) {
	c.Nodes.ChangeTrouble(func(trouble *cluster.RouterTrouble) { trouble.Proxy = address })
}
