// Package revision describes an edit that depends on what is stored when it is written.
package revision

// Plan describes an edit of a stored value of type T. The operation that runs the plan passes both functions the exact
// value that its write will replace. If another writer changes the value first, the operation calls them again with the
// newer value.
type Plan[T, Fields any] struct {
	// Fields returns the fields to set, given the stored value.
	Fields func(stored T) (Fields, error)
	// Check inspects the result of the edit before it is written. If Check returns an error, nothing is written.
	Check func(stored, result T) error
}

// Setting returns a plan that sets the given fields, regardless of the stored value.
func Setting[T, Fields any](fields Fields) Plan[T, Fields] {
	return Plan[T, Fields]{
		Fields: func(T) (Fields, error) { return fields, nil },
		Check:  func(_, _ T) error { return nil },
	}
}
