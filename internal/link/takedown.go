package link

// visibleState points to the state that the link has, or that a restore will give it.
func (r *Record) visibleState() *State {
	if r.State == Deleted {
		return &r.StateBefore
	}
	return &r.State
}

// TakeDown disables the link in a way that its owner cannot undo, not even by deleting and restoring it.
func (r *Record) TakeDown() {
	if state := r.visibleState(); r.TakenDown == "" {
		r.TakenDown, *state = *state, Disabled
	}
}

// LiftTakedown gives the link back the state that it had, so one that its owner had disabled stays so.
func (r *Record) LiftTakedown() {
	if r.TakenDown != "" {
		*r.visibleState(), r.TakenDown = r.TakenDown, ""
	}
}
