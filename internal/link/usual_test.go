package link

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"shortring/internal/testkit"
)

const usualRecord = "https://example.com/a?b=c&d\n" + `{"rev":12,"state":"active","owner":"w5o3uxdcho","editor":"k2m7qzr4ab",` +
	`"request":"00c0ffee00c0ffee","created":"2030-06-01T12:00:00.123456Z","updated":"2030-06-02T12:00:00Z",` +
	`"expires":"2031-01-01T00:00:00Z","title":"Café <1>","tags":["a","b"],"notes":"For print","clicks":7}`

// checkUsualDecoding fails the test if decodeUsual takes the data and differs from decodeAny. It reports whether
// decodeUsual took it.
func checkUsualDecoding(t *testing.T, data []byte) bool {
	t.Helper()
	got := Record{Key: "k"}
	if !decodeUsual(data, &got) {
		return false
	}
	want, err := decodeAny("k", data)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q is decoded as %+v, want %+v, %v", data, got, want, err)
	}
	return true
}

func TestUsualRecordsNeedNoReflection(t *testing.T) {
	record := Record{Key: "k"}
	testkit.Equal(t, "it is decoded as usual", decodeUsual([]byte(usualRecord), &record), true)
	data, _ := encodeUsual(&record)
	testkit.Equal(t, "its usual encoding", string(data), usualRecord)

	withUnknown, err := Decode("k", []byte("https://example.com\n"+`{"rev":1,"state":"active","later":1}`))
	testkit.Must(t, err)
	_, usual := encodeUsual(&withUnknown)
	testkit.Equal(t, "a record with an unknown member is usual", usual, false)
}

func TestUsualRecordsAreEncodedAndDecodedAsAllOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	encoded, decoded := 0, 0
	for range 20_000 {
		record := Record{Revision: 1, State: Active}
		testkit.FillAtRandom(random, &record, 5)
		want, err := encodeAny(record)
		got, usual := encodeUsual(&record)
		if usual {
			encoded++
			testkit.Must(t, err)
			testkit.Equal(t, "the encoding", string(got), string(want))
		}
		for _, data := range [][]byte{want, testkit.MangleJSON(random, want), testkit.MangleJSON(random, []byte(usualRecord))} {
			if checkUsualDecoding(t, data) {
				decoded++
			}
		}
	}
	testkit.Equal(t, "many records were usual", min(encoded, decoded) > 1000, true)
}

func FuzzUsualRecord(f *testing.F) {
	f.Add([]byte(usualRecord))
	for _, fields := range []string{
		`{"rev":01,"state":"active"}`, `{"rev":1,"state":"active",}`, `{"rev":1,"state":"active","rev":0}`,
		`{"rev":1,"state":"active","tags":["a"],"tags":[]}`, `{"rev":1,"state":"active","clicks":9223372036854775808}`,
	} {
		f.Add([]byte("u\n" + fields))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkUsualDecoding(t, data) })
}
