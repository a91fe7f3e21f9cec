package wire

import (
	"context"
	"errors"
	"net/http"

	"shortring/internal/access"
	"shortring/internal/cluster"
)

// ReadCatalog returns the root's catalog.
func ReadCatalog(ctx context.Context, root Records) (*cluster.Catalog, error) {
	record, err := Get(ctx, root, cluster.CatalogKey)
	if err != nil {
		return nil, err
	}
	return cluster.CatalogIn(record)
}

// WriteCatalog stores a catalog whose revision is one past the root's.
func WriteCatalog(ctx context.Context, root Records, catalog *cluster.Catalog) error {
	record, err := catalog.Record()
	if err == nil {
		_, err = Put(ctx, root, record)
	}
	return err
}

// Turn names one caller's turn to change the catalog.
type Turn uint64

// CatalogTurns is the queue in which changes to the catalog wait, so that a busy writer cannot starve the others.
// Safety does not depend on it: the catalog's revision is what keeps two changes from overwriting each other.
type CatalogTurns interface {
	// TakeCatalogTurn waits until all who asked earlier have had their turns. Only the root's leader answers.
	// The turn ends by itself after a few seconds.
	TakeCatalogTurn(ctx context.Context) (Turn, error)
	// EndCatalogTurn ends a turn, so that the next caller gets one.
	EndCatalogTurn(ctx context.Context, turn Turn) error
}

// CatalogStore is what a change of the catalog needs. The root implements it, and so does a router's set of shards.
type CatalogStore interface {
	Records
	CatalogTurns
}

// TakeCatalogTurn implements Shard.
func (c *Client) TakeCatalogTurn(ctx context.Context) (Turn, error) {
	return askJSON[Turn](ctx, c, takeTurnPath, struct{}{})
}

// EndCatalogTurn implements Shard.
func (c *Client) EndCatalogTurn(ctx context.Context, turn Turn) error {
	_, err := askJSON[struct{}](ctx, c, endTurnPath, turn)
	return err
}

func serveCatalogTurns(mux *http.ServeMux, turns CatalogTurns) {
	handleJSON(mux, takeTurnPath, func(ctx context.Context, _ struct{}) (Turn, error) {
		return turns.TakeCatalogTurn(ctx)
	})
	handleJSON(mux, endTurnPath, func(ctx context.Context, turn Turn) (struct{}, error) {
		return struct{}{}, turns.EndCatalogTurn(ctx, turn)
	})
}

// ChangeCatalog is like ChangeCatalogAs, for a change that shortring makes by itself and not for a user.
func ChangeCatalog(ctx context.Context, root CatalogStore, change func(*cluster.Catalog) error) (*cluster.Catalog, error) {
	return ChangeCatalogAs(ctx, root, access.User{}, change)
}

// ChangeCatalogAs waits for a turn, applies a user's change to the root's catalog, and returns the result.
// If another writer got in first all the same, it starts again, so change may run more than once.
func ChangeCatalogAs(
	ctx context.Context, root CatalogStore, by access.User, change func(*cluster.Catalog) error,
) (*cluster.Catalog, error) {
	for ctx.Err() == nil {
		catalog, err := changeCatalogInTurn(ctx, root, by, change)
		if !errors.Is(err, ErrConflict) {
			return catalog, err
		}
	}
	return nil, ctx.Err()
}

func changeCatalogInTurn(
	ctx context.Context, root CatalogStore, by access.User, change func(*cluster.Catalog) error,
) (*cluster.Catalog, error) {
	// The turn only keeps writers in order. If the root gives no turn, as during an election, the change goes on
	// without a turn.
	turn, err := root.TakeCatalogTurn(ctx)
	if errors.Is(err, ErrBusy) {
		return nil, err
	}
	if err == nil {
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ReadTimeout)
			defer cancel()
			_ = root.EndCatalogTurn(ctx, turn) // If this fails, the turn ends by itself.
		}()
	}
	before, err := ReadCatalog(ctx, root)
	if err != nil {
		return nil, err
	}
	catalog, err := before.Clone()
	if err != nil {
		return nil, err
	}
	if err := change(catalog); err != nil {
		return nil, err
	}
	catalog.Revision++
	record, err := catalog.Record()
	if err != nil {
		return nil, err
	}
	_, err = PutOne(ctx, root, Write{Record: record, Audit: cluster.Events(by, before, catalog)})
	return catalog, err
}
