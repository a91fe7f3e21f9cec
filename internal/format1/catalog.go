package format1

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/table"
)

// Raise turns a catalog of format 1 into one of format 2, in place. It drops the users and the tokens, so the caller
// must store the catalog's Rows in the same write.
func Raise(catalog *cluster.Catalog) {
	catalog.Format = format.Tables
	catalog.Format1Users = nil
	catalog.Format1Tokens = nil
}

// Rows returns the users and the tokens of a catalog of format 1, as the rows that format 2 keeps in tables.
// The same catalog gives the same rows, in the same order, on every node.
func Rows(catalog *cluster.Catalog) ([]table.Row, error) {
	usersByID, usersErr := decodeMap[access.User](catalog.Format1Users)
	tokensByHash, tokensErr := decodeMap[accounts.Token](catalog.Format1Tokens)
	if err := errors.Join(usersErr, tokensErr); err != nil {
		return nil, fmt.Errorf("decode the accounts in the catalog: %w", err)
	}
	users := slices.SortedFunc(maps.Values(usersByID), func(a, b access.User) int {
		return accounts.PlaceOf(a).Compare(accounts.PlaceOf(b))
	})
	var tokens []accounts.Token
	for _, hash := range slices.Sorted(maps.Keys(tokensByHash)) {
		token := tokensByHash[hash]
		token.Hash = hash
		tokens = append(tokens, token)
	}
	return accounts.Rows(users, tokens), nil
}

func decodeMap[T access.User | accounts.Token](object json.RawMessage) (decoded map[string]T, err error) {
	if len(object) > 0 {
		err = json.Unmarshal(object, &decoded)
	}
	return decoded, err
}
