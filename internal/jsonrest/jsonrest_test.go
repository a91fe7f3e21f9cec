package jsonrest_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"shortring/internal/jsonrest"
	"shortring/internal/testkit"
)

type item struct {
	Name string `json:"name,omitempty"`
}

type version struct {
	Revision int `json:"rev,omitempty"`
}

type document struct {
	version
	Hidden string `json:"-"`
	Inner  struct {
		Item item   `json:"item,omitzero"`
		List []item `json:"list,omitempty"`
	} `json:"inner,omitzero"`
	Pointer *item           `json:"pointer,omitempty"`
	ByID    map[string]item `json:"by_id,omitempty"`
	List    []item          `json:"list,omitempty"`
	Bytes   []byte          `json:"bytes,omitempty"`
	At      time.Time       `json:"at,omitzero"`
	Raw     json.RawMessage `json:"raw,omitempty"`
}

func TestUnknownMembersGoBack(t *testing.T) {
	const everywhere = `{"rev":1,"inner":{"item":{"name":"a","v":1},"w":2},"pointer":{"x":3},"by_id":{"k":{"y":4}},` +
		`"list":[{"name":"b"},{"name":"c","z":5}],"bytes":"AQ==","at":"2030-01-01T00:00:00Z","raw":{"r":6},"top":null}`
	for name, c := range map[string]struct {
		read   string
		change func(*document)
		want   string
	}{
		"at every depth":     {everywhere, func(*document) {}, everywhere},
		"after a change":     {`{"new":[1, 2],"rev":1}`, func(d *document) { d.Revision++ }, `{"rev":2,"new":[1,2]}`},
		"a large number":     {`{"new":18446744073709551615}`, func(*document) {}, `{"new":18446744073709551615}`},
		"an ignored field":   {`{"Hidden":"h","-":1}`, func(*document) {}, `{"Hidden":"h","-":1}`},
		"other letter case":  {`{"REV":1,"Inner":{"x":1}}`, func(d *document) { d.Revision++ }, `{"rev":2,"inner":{"x":1}}`},
		"a struct made zero": {`{"inner":{"item":{"name":"a","x":1}}}`, func(d *document) { d.Inner.Item.Name = "" }, `{"inner":{"item":{"x":1}}}`},
		"a pointer made nil": {`{"pointer":{"x":1}}`, func(d *document) { d.Pointer = nil }, `{}`},
		"a changed entry": {
			`{"by_id":{"k":{"x":1}}}`, func(d *document) { d.ByID["k"] = item{"n"} }, `{"by_id":{"k":{"name":"n","x":1}}}`,
		},
		"a removed entry": {
			`{"by_id":{"j":{"x":1},"k":{"x":2}}}`, func(d *document) { delete(d.ByID, "j") }, `{"by_id":{"k":{"x":2}}}`,
		},
		"a removed map":  {`{"by_id":{"k":{"x":1}}}`, func(d *document) { d.ByID = nil }, `{}`},
		"a removed list": {`{"inner":{"list":[{"x":1}]}}`, func(d *document) { d.Inner.List = nil }, `{}`},
		"moved elements": {
			`{"list":[{"name":"a","x":1},{"name":"b"}]}`, func(d *document) { slices.Reverse(d.List) },
			`{"list":[{"name":"b"},{"name":"a","x":1}]}`,
		},
		"a replaced element": {`{"list":[{"name":"a","x":1}]}`, func(d *document) { d.List[0].Name = "b" }, `{"list":[{"name":"b"}]}`},
		"equal elements": {
			`{"list":[{},{"x":1},{"x":2}]}`, func(d *document) { d.List = append(d.List, item{}) }, `{"list":[{},{"x":1},{"x":2},{}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var value document
			unknown, err := jsonrest.Unmarshal([]byte(c.read), &value)
			testkit.Must(t, err)
			testkit.Equal(t, "there are no unknown members", unknown.IsZero(), false)
			c.change(&value)
			for range 2 { // Encoding must not use up what it puts back.
				got, err := jsonrest.Marshal(&value, unknown)
				testkit.Must(t, err)
				testkit.Equal(t, "the encoding", string(got), c.want)
			}
		})
	}
}

func TestKnownMembersAreNotKept(t *testing.T) {
	for _, read := range []string{`{}`, `null`, ` {"rev":1} ` + "\n", `{"raw":{"x":1},"by_id":{"k":{}},"pointer":null} `} {
		unknown, err := jsonrest.Unmarshal([]byte(read), &document{})
		testkit.Must(t, err)
		testkit.Equal(t, read, unknown.IsZero(), true)
	}
}

// Decoders are pooled, so each input is also followed by a good one, which must not see what the first has left.
func FuzzUnmarshalAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		``, `{`, `1`, `{"rev":1}{"rev":2}`, `{"rev":1} x`, `{"rev":"one"}`, `{"x":1,"rev":"one"}`, `{"at":"soon"}`,
		`{"list":[{"name":"a","x":1},null],"inner":{"y":{"z":[]}},"inner":{"item":{}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want, next document
		unknown, err := jsonrest.Unmarshal(data, &got)
		testkit.Equal(t, "the error", fmt.Sprint(err), fmt.Sprint(json.Unmarshal(data, &want)))
		_, nextErr := jsonrest.Unmarshal([]byte(`{"rev":7}`), &next)
		testkit.Must(t, nextErr)
		testkit.Equal(t, "the next document", next.Revision, 7)
		if err != nil {
			return
		}
		plain, err := json.Marshal(&want)
		if err != nil {
			return // A time can be read in a form that cannot be written.
		}
		encoded, err := jsonrest.Marshal(&got, unknown)
		testkit.Must(t, err)
		var again, plainAgain document
		testkit.Must(t, json.Unmarshal(encoded, &again))
		testkit.Must(t, json.Unmarshal(plain, &plainAgain))
		if !reflect.DeepEqual(again, plainAgain) {
			t.Fatalf("%s was written as %s, whose known fields differ from %s", data, encoded, plain)
		}
	})
}
