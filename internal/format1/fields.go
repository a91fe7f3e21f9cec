// Package format1 holds what this release must know about format 1: which fields a release of that format keeps,
// and how its catalog becomes one of format 2. A shard's own part of the migration is in shard/internal/state.
package format1

import (
	"bytes"
	"encoding/json"
	"fmt"

	"shortring/internal/cluster"
	"shortring/internal/link"
)

// field is a JSON value that is left undecoded, since only the names of fields are checked.
type field = json.RawMessage

// record and catalog list every field of format 1. They are frozen: never add to them.
// Names match in any letter case, so only those with an underscore need a tag.
type record struct {
	URL, Rev, State, Was, Swept, Owner, Editor, Request field
	Created, Updated, Expires, Title, Tags              field
	Clicks, Spent, Spends, Spenders, Content            field
	TakenDown                                           field `json:"taken_down"`
	Options                                             struct {
		Analytics, Unguessable, Password field
		RedirectCode                     field `json:"redirect_code"`
		CacheSeconds                     field `json:"cache_seconds"`
		ForwardQuery                     field `json:"forward_query"`
		ForwardPath                      field `json:"forward_path"`
		StartsAt                         field `json:"starts_at"`
		ExpiredURL                       field `json:"expired_url"`
		MaxClicks                        field `json:"max_clicks"`
		UTM                              struct{ Source, Medium, Campaign, Term, Content field }
		Rules                            []struct{ Name, Device, Country, Language, Weight, URL field }
	}
}

type catalog struct {
	Epoch, Revision, Allowlist field
	HashKey                    field `json:"hash_key"`
	LastBackup                 field `json:"last_backup"`
	Prefixes                   map[string]struct {
		State, Group, Nodes, Sealed field
		ReadOnly                    field `json:"read_only"`
		KeepOpen                    field `json:"keep_open"`
	}
	Users map[string]struct {
		ID, Name, Role, Created, Domains field
		SignedIn                         field `json:"signed_in"`
		Login                            struct{ Issuer, Subject field }
	}
	Tokens  map[string]struct{ ID, User, Name, Created, Expires field }
	Domains map[string]struct {
		Hosts, Removed, Created field
		BaseURL                 field `json:"base_url"`
		RootURL                 field `json:"root_url"`
		NotFoundURL             field `json:"not_found_url"`
		NotFoundPage            field `json:"not_found_page"`
		ExpiredURL              field `json:"expired_url"`
		ExpiredPage             field `json:"expired_page"`
	}
	Blocks map[string]struct{ Allow, Reason, Created field }
	Limits map[string]struct{ Route, By, Count, Per, Burst, User, Off field }
}

// CheckFields returns an error that names a field of the record which a release of format 1 would drop, or nil if there
// is none. Routers call CheckFields before each write while the cluster has format 1. So a write that uses a newer
// field is refused until every node knows that field, and whoever adds a field need write no check for it.
func CheckFields(written link.Record) error {
	data, err := written.Encode()
	if err != nil {
		return err
	}
	_, object, _ := bytes.Cut(data, []byte("\n"))
	if err := decodeStrictly[record](object); err != nil || written.Key != cluster.CatalogKey {
		return err
	}
	return decodeStrictly[catalog](written.Content)
}

func decodeStrictly[T record | catalog](object []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(new(T)); err != nil {
		return fmt.Errorf("format 1 cannot store it: %w", err)
	}
	return nil
}
