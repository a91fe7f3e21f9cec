package router

import (
	"shortring/internal/cluster"
	"shortring/router/internal/visit/analytics"
)

// announceProxy tells the cluster of a proxy that is not configured. An empty address takes that back.
func (c Config) announceProxy(address string) {
	c.Nodes.ChangeTrouble(func(trouble *cluster.RouterTrouble) { trouble.Proxy = address })
}

// announceSpool tells the cluster what is wrong with this router's saved clicks.
func (c Config) announceSpool(spool analytics.SpoolTrouble) {
	c.Nodes.ChangeTrouble(func(trouble *cluster.RouterTrouble) {
		trouble.SpoolDamaged, trouble.SpoolFailing = spool.Damaged, spool.Failing
	})
}
