package router

import (
	"shortring/internal/cluster"
	"shortring/router/internal/visit/analytics"
)

// announceProxy tells the other nodes that this router gets requests through a proxy that is not among its trusted
// proxies. An empty address withdraws the report.
func (c Config) announceProxy(address string) {
	c.Nodes.ChangeTrouble(func(trouble *cluster.RouterTrouble) { trouble.Proxy = address })
}

// announceSpool tells the other nodes whether this router's spool of clicks is damaged or failing.
func (c Config) announceSpool(spool analytics.SpoolTrouble) {
	c.Nodes.ChangeTrouble(func(trouble *cluster.RouterTrouble) {
		trouble.SpoolDamaged = spool.Damaged
		trouble.SpoolFailing = spool.Failing
	})
}
