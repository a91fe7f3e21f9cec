// Package revision describes an edit that depends on what is stored when it is written.
package revision

// Plan is an edit of a T. The operation that takes it calls both functions with the very value
// that its write replaces. If another writer gets in first, it calls them again with the newer value.
type Plan[T, Fields any] struct {
	// Fields returns what to set.
	Fields func(stored T) (Fields, error)
	// Check sees the result before it is written. If it fails, nothing is written.
	Check func(stored, result T) error
}

// Setting returns the plan that sets these fields, whatever is stored.
func Setting[T, Fields any](fields Fields) Plan[T, Fields] {
	return Plan[T, Fields]{
		Fields: func(T) (Fields, error) { return fields, nil },
		Check:  func(_, _ T) error { return nil },
	}
}
