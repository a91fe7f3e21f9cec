package wire

import (
	"errors"
	"slices"

	"shortring/internal/peers"
)

var (
	// ErrAbsent means that the key has never existed.
	ErrAbsent = errors.New("no such key")

	// ErrConflict means that the stored revision is not the one that a write was based on.
	ErrConflict = errors.New("the record has another revision")

	// ErrUnreadable means that the key's record is there but cannot be read.
	ErrUnreadable = errors.New("the stored record cannot be read")

	// ErrBusy means that the shard refused a write to keep its queues bounded.
	ErrBusy = errors.New("too many writes are waiting")

	// ErrUnavailable means that the shard cannot answer now.
	ErrUnavailable = errors.New("the shard is unavailable")

	// ErrMoved means that the shard does not hold the key's prefix. Either the caller or the shard has an old catalog.
	ErrMoved = errors.New("the prefix is on another node")

	// ErrFrozen means that the key's prefix is being handed over to its own node.
	ErrFrozen = errors.New("the prefix is moving to a new node, and takes writes again when that is done")

	// ErrFull means that the shard's disk is down to its reserve.
	ErrFull = errors.New("the disk is down to its reserve")

	// ErrNoLeader means that the call needed a leader and found none. Nothing was written to the log.
	ErrNoLeader = errors.New("the shard has no leader now")

	// ErrNeverPacks means that the shard is configured to store every link as a file.
	ErrNeverPacks = errors.New("its node runs with --loose-limit=off")

	// ErrUpgrading means that a write needs a format to which the cluster has not moved yet.
	ErrUpgrading = errors.New("the cluster is being upgraded, and this works again once every node runs the new release; " +
		"shortring status names the nodes that do not")
)

// Refused reports whether a write that ended in err is known not to have been stored.
func Refused(err error) bool {
	refusals := []error{ErrBusy, ErrNoLeader, ErrMoved, ErrFrozen, ErrFull, ErrUpgrading, peers.ErrUnreachable}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// errorCodes lists the errors that keep their identity on the network. An error is sent as its position in this list,
// so new ones must be added at the end.
var errorCodes = []error{
	nil, ErrUnavailable, ErrAbsent, ErrConflict, ErrUnreadable, ErrBusy, ErrMoved, ErrFrozen, ErrFull, ErrNeverPacks,
	ErrNoLeader, ErrUpgrading,
}

// remoteError is one of errorCodes, with the text that it had on the node that sent it.
type remoteError struct {
	kind error
	text string
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.kind }

// appendError appends an error, or nil, as one field. The field holds the error's code, and then its text if that
// differs from the code's own.
func appendError(message []byte, err error) []byte {
	if err == nil {
		return AppendField(message, "")
	}
	code := max(1, slices.IndexFunc(errorCodes, func(kind error) bool { return errors.Is(err, kind) }))
	field := []byte{byte(code)}
	text := err.Error()
	if text != errorCodes[code].Error() {
		field = append(field, text...)
	}
	return AppendField(message, field)
}

// errorIn decodes a field that appendError wrote. An unknown code becomes ErrUnavailable.
func errorIn(field []byte) error {
	if len(field) == 0 {
		return nil
	}
	kind := ErrUnavailable
	code := int(field[0])
	if code > 0 && code < len(errorCodes) {
		kind = errorCodes[code]
	}
	if len(field) == 1 {
		return kind
	}
	return remoteError{kind: kind, text: string(field[1:])}
}
