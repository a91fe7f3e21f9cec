package wire

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"net/http"
	"slices"

	"shortring/internal/mirror"
	"shortring/internal/table"
)

const (
	// MaxRowsPerRead bounds the rows that one call may read.
	MaxRowsPerRead = 10_000

	// mirrorPartBytes is the size of the parts in which an update of the mirrored tables (those that every router keeps
	// a copy of) is sent. An update larger than maxMirrorBytes is refused.
	mirrorPartBytes = 1 << 20
	maxMirrorBytes  = 1 << 30
)

// MirrorKey is the key under which the root's change stream announces a change to the mirrored tables, which every
// router keeps a copy of. No record has this key.
const MirrorKey = "=mirror"

// Tables holds the shard's methods that read and change the rows of tables.
type Tables interface {
	// ReadRows returns the rows that exist, as they are after every change that was acknowledged before the call.
	ReadRows(ctx context.Context, query RowQuery) ([]table.Row, error)

	// ChangeRows makes a change, and returns once it is durable. It fails with ErrConflict if a condition does not
	// hold. Changes to the root's tables are made one at a time, in the order in which they came.
	ChangeRows(ctx context.Context, change RowChange) error

	// Mirror returns the update that makes a router's copy of the mirrored tables as new as this replica's tables. Only
	// the root answers.
	Mirror(ctx context.Context, request MirrorRequest) (mirror.Update, error)
}

// RowQuery asks for rows of one prefix: those with the given Keys, or else a range.
type RowQuery struct {
	Prefix byte
	Keys   []string
	// Start is what the keys in the range begin with. After is the last key of the page before, if there was one. A
	// page may hold fewer than Limit rows if they are large, so only an empty page is the last.
	Start, After string
	Limit        int
}

// RowChange is a change to rows, with the version of the mirrored tables that the sending router had seen. If the root
// has not reached that version, the root was restored, and it refuses changes until it has caught up.
type RowChange struct {
	table.Change
	Seen mirror.Version
}

// MirrorRequest asks for the changes to the mirrored tables since a version.
type MirrorRequest struct {
	Since mirror.Version
	// Node is the id of the router's node that asks. If Since is newer than the root's own version, the root copies the
	// tables from that node.
	Node string
}

// ReadRows implements Shard.
func (c *Client) ReadRows(ctx context.Context, query RowQuery) ([]table.Row, error) {
	message, err := encodeGob(query)
	if err != nil {
		return nil, err
	}
	return ask(ctx, c, readRowsPath, message, decodeGob[[]table.Row])
}

// ChangeRows implements Shard.
func (c *Client) ChangeRows(ctx context.Context, change RowChange) error {
	message, err := encodeGob(change)
	if err != nil {
		return err
	}
	return c.stream(ctx, changeRowsPath, message, func([]byte) error { return nil })
}

// Mirror implements Shard.
func (c *Client) Mirror(ctx context.Context, request MirrorRequest) (mirror.Update, error) {
	return c.askMirror(ctx, shardMirrorPath, request)
}

func (c *Client) askMirror(ctx context.Context, path string, request MirrorRequest) (mirror.Update, error) {
	message, err := encodeGob(request)
	if err != nil {
		return mirror.Update{}, err
	}
	var encoded []byte
	err = c.stream(ctx, path, message, func(part []byte) error {
		if len(encoded)+len(part) > maxMirrorBytes {
			return errTooLong
		}
		encoded = append(encoded, part...)
		return nil
	})
	if err != nil || len(encoded) == 0 {
		return mirror.Update{}, err
	}
	return mirror.DecodeUpdate(encoded)
}

func serveTables(streams context.Context, mux *http.ServeMux, shard Tables) {
	handleCall(mux, readRowsPath, func(ctx context.Context, message []byte) ([]byte, error) {
		query, err := decodeGob[RowQuery](message)
		if err != nil {
			return nil, err
		}
		rows, err := shard.ReadRows(ctx, query)
		if err != nil {
			return nil, err
		}
		return encodeGob(rows)
	})
	handleCall(mux, changeRowsPath, func(ctx context.Context, message []byte) ([]byte, error) {
		change, err := decodeGob[RowChange](message)
		if err != nil {
			return nil, err
		}
		return nil, shard.ChangeRows(ctx, change)
	})
	handleMirror(streams, mux, shardMirrorPath, shard.Mirror)
}

// ServeMirror lets other nodes fetch this router's copy of the mirrored tables. Other routers fetch the copy while the
// root is down, and the root fetches it after being restored.
func ServeMirror(streams context.Context, mux *http.ServeMux, held *mirror.Copy) {
	handleMirror(streams, mux, routerMirrorPath, func(_ context.Context, request MirrorRequest) (mirror.Update, error) {
		return updateFrom(held, request.Since), nil
	})
}

// updateFrom returns an update with all the rows of the held mirror if that mirror is newer than the version since.
// Otherwise it returns an empty update.
func updateFrom(held *mirror.Copy, since mirror.Version) mirror.Update {
	current := held.Current()
	if current.Version.Compare(since) <= 0 {
		return mirror.Update{}
	}
	return current.AsUpdate()
}

// mirrorSource answers a request for an update of the mirror.
type mirrorSource func(context.Context, MirrorRequest) (mirror.Update, error)

// handleMirror registers a handler at path that streams updates of the mirrored tables from source. Unlike other
// streams, it keeps the connection open after the answer, since routers ask again after every change.
func handleMirror(streams context.Context, mux *http.ServeMux, path string, source mirrorSource) {
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(streams, cancel)()
		encoded, err := answerMirror(ctx, r.Body, source)
		// The caller sees any failure to write, as an answer that broke off.
		for part := range slices.Chunk(encoded, mirrorPartBytes) {
			_, _ = w.Write(AppendField([]byte{partFrame}, part))
		}
		_, _ = w.Write(appendError([]byte{endFrame}, err))
	})
}

// answerMirror returns the encoded update, or nil if the caller lacks nothing.
func answerMirror(ctx context.Context, body io.Reader, source mirrorSource) ([]byte, error) {
	var request MirrorRequest
	if err := gob.NewDecoder(body).Decode(&request); err != nil {
		return nil, err
	}
	update, err := source(ctx, request)
	if err != nil || update.To == (mirror.Version{}) {
		return nil, err
	}
	return update.Encode()
}

func encodeGob[T RowQuery | RowChange | MirrorRequest | []table.Row](value T) ([]byte, error) {
	var message bytes.Buffer
	err := gob.NewEncoder(&message).Encode(value)
	return message.Bytes(), err
}

func decodeGob[T RowQuery | RowChange | []table.Row](message []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(message)).Decode(&value)
	return value, err
}
