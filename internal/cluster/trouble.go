package cluster

// RouterTrouble is what a router has found wrong around itself. It is gossiped, so that any router can report it.
type RouterTrouble struct {
	// Proxy is the address of a proxy whose clients the router cannot tell apart.
	Proxy string `json:"proxy,omitempty"`
	// SpoolDamaged says that some of the clicks which the router had saved could not be read at its start.
	SpoolDamaged bool `json:"spool_damaged,omitempty"`
	// SpoolFailing says that the router cannot save the clicks that wait for a shard.
	SpoolFailing bool `json:"spool_failing,omitempty"`
}

// SetTrouble changes what this node tells its peers of its router. It does not wait for them.
func (n *Node) SetTrouble(trouble RouterTrouble) {
	n.trouble.Store(&trouble)
	n.troubleChanged.Ring()
}
