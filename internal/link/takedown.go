package link

// visibleState points to the link's state or, if the link is deleted, to the state that a restore will give it.
func (r *Record) visibleState() *State {
	if r.State == Deleted {
		return &r.StateBefore
	}
	return &r.State
}

// TakeDown disables the link in a way that its owner cannot undo, not even by deleting and restoring it.
func (r *Record) TakeDown() {
	if r.TakenDown == "" {
		state := r.visibleState()
		r.TakenDown = *state
		*state = Disabled
	}
}

// LiftTakedown gives the link back the state that it had, so a link that its owner had disabled stays disabled.
func (r *Record) LiftTakedown() {
	if r.TakenDown != "" {
		*r.visibleState() = r.TakenDown
		r.TakenDown = ""
	}
}
