package table

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"shortring/internal/format"
	"shortring/internal/testkit"
)

func acceptAll(Row) error { return nil }

var (
	onRoot     = Declare(Table{ID: 0xe1, Format: format.Tables, Validate: acceptAll})
	withLink   = Declare(Table{ID: 0xe2, Format: format.Tables, Placement: WithLink, Validate: acceptAll})
	withPrefix = Declare(Table{ID: 0xe3, Format: format.Tables, Placement: WithPrefix, Validate: acceptAll})
)

func TestWrongDeclarationPanics(t *testing.T) {
	for name, spoil := range map[string]func(*Table){
		"an id that is taken":        func(t *Table) { t.ID = Audit.ID },
		"the id of the tallies":      func(t *Table) { t.ID = 'l' },
		"the last id":                func(t *Table) { t.ID = 0xff },
		"no format":                  func(t *Table) { t.Format = 0 },
		"mirrored, but with a link":  func(t *Table) { t.Placement = WithLink },
		"mirrored, with a retention": func(t *Table) { t.ExpiredBefore = Audit.ExpiredBefore },
	} {
		t.Run(name, func(t *testing.T) {
			declared := Table{ID: 0xee, Format: format.Tables, Mirrored: true, Validate: acceptAll}
			spoil(&declared)
			defer func() { testkit.Equal(t, "it panicked", recover() != nil, true) }()
			Declare(declared)
		})
	}
}

func TestChangeIsValidated(t *testing.T) {
	write := func(keys ...string) (change Change) {
		for _, key := range keys {
			change.Write = append(change.Write, Row{Key: key, Value: []byte("value")})
		}
		return change
	}
	for name, c := range map[string]struct {
		change Change
		want   error
	}{
		"rows of one prefix":         {write(withLink.Key("b1", "x"), withPrefix.Key("x", "b")), nil},
		"a row of the other prefix":  {write(withPrefix.Key("x", "_")), nil},
		"rows of two prefixes":       {write(withLink.Key("b1", "x"), onRoot.Key("x")), ErrMalformed},
		"an erasure off the root":    {Change{EraseUser: "u1", Clear: []string{withLink.Under("b1")}}, ErrMalformed},
		"a key that names no link":   {write(withLink.Key("b1")), ErrMalformed},
		"only the start of a key":    {write(withLink.Under("b1")), ErrMalformed},
		"a key that names no prefix": {write(withPrefix.Key("x", "\xc3")), ErrMalformed},
		"a key that is too long":     {write(onRoot.Key(strings.Repeat("x", MaxKeyBytes))), ErrMalformed},
		"a key of the replica's own": {write("=lost"), ErrMalformed},
		"clearing several prefixes":  {Change{Clear: []string{withPrefix.Key("b")}}, ErrMalformed},
		"counting several prefixes":  {Change{AtMost: []Count{{Start: withPrefix.Key("b")}}}, ErrMalformed},
		"too many rows":              {write(slices.Repeat([]string{onRoot.Key("x")}, maxChangeParts+1)...), ErrMalformed},
		"a row its table refuses":    {write(AuditKey('a')), ErrMalformed},
		"a table of a later format":  {write("\xefkey"), format.ErrTooNew},
	} {
		if err := c.change.Validate(); !errors.Is(err, c.want) {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
}

func TestAfterIsPastAllKeysWithAStart(t *testing.T) {
	for start, want := range map[string]string{"a": "b", "a\x00": "a\x01", "a\xff\xff": "b", "\xff": "", "": ""} {
		testkit.Equal(t, "after "+start, After(start), want)
	}
}
