package link_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

func wantCause(t *testing.T, input string, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%.60q: error %v, want one that says %q", input, err, cause)
	}
}

// Stored data depends on these forms. Never change them.
func TestGoldenRecords(t *testing.T) {
	created := time.Date(2030, 6, 1, 9, 0, 0, 123456000, time.UTC)
	for want, record := range map[string]link.Record{
		"https://example.com/?a=1&b=<2>\n" + `{"rev":1,"state":"active","owner":"u1","request":"00000000000000ff",` +
			`"created":"2030-06-01T09:00:00.123456Z","expires":"2030-06-01T10:00:00.123456Z","title":"Café & \"bar\"","tags":["a"]}`: {
			Key: "k", URL: "https://example.com/?a=1&b=<2>", Revision: 1, State: link.Active, Owner: "u1", Request: 255,
			Created: created, Settings: link.Settings{Expires: created.Add(time.Hour), Title: `Café & "bar"`, Tags: []string{"a"}},
		},
		"\n" + `{"url":"https://example.com/","rev":3,"state":"deleted","was":"disabled","editor":"u2","updated":"2030-06-01T09:00:00.123456Z"}`: {
			Key: "k", URL: "https://example.com/", Revision: 3, State: link.Deleted, StateBefore: link.Disabled, Editor: "u2", Updated: created,
		},
		"\n" + `{"rev":4,"state":"erased"}`: {Key: "k", Revision: 4, State: link.Erased},
	} {
		data, err := record.Encode()
		testkit.Must(t, err)
		testkit.Equal(t, "stored form", string(data), want)
		back, err := link.Decode("k", []byte(want))
		if err != nil || !reflect.DeepEqual(back, record) {
			t.Errorf("Decode(%q) = %+v, %v, want %+v", want, back, err, record)
		}
	}
}

func TestEncodeKeepsUnknownMembers(t *testing.T) {
	record, err := link.Decode("k", []byte("https://example.com/\n"+`{"rev":1,"crew":"<t>","state":"active","options":{"new":1}}`))
	testkit.Must(t, err)
	record.Revision++
	record.Options.ForwardQuery = true
	data, err := record.Encode()
	testkit.Must(t, err)
	want := "https://example.com/\n" + `{"rev":2,"state":"active","options":{"forward_query":true,"new":1},"crew":"<t>"}`
	testkit.Equal(t, "stored form", string(data), want)
}

func TestDecodeRefusesWhatIsNoRecord(t *testing.T) {
	for _, data := range []string{"", "https://example.com/", "u\n{}", "u\n" + `{"rev":1,"state":"new"}`, "u\n" + `{"state":"active"}`} {
		_, err := link.Decode("k", []byte(data))
		wantCause(t, data, err, `decode record "k"`)
	}
}

func TestKeys(t *testing.T) {
	longest := strings.Repeat("x", link.MaxKeyBytes)
	for typed, want := range map[string]string{"/promo": "promo", "\t\tpromo\n\n": "promo", "cafe\u0301": "café"} {
		got, err := link.ParseKeyOn(typed, link.DefaultDomain)
		testkit.Must(t, err)
		testkit.Equal(t, typed, got, want)
	}
	for _, key := range []string{
		"Menu2GO", "a/b/c/d/e/f/g/h", "-_.~+@", "apis", "docs/api", "скидка", "日本語", "हिन्दी", "می\u200cخواهم", longest,
		"🍕", "👍🏽", "👩\u200d💻", "❤️", "‼️", "🇪🇺", "1️⃣", "🏴\U000E0067\U000E0062\U000E0077\U000E006C\U000E0073\U000E007F", "\U0001FAE9",
	} {
		if got, err := link.ParseKeyOn(key, link.DefaultDomain); err != nil || got != key {
			t.Errorf("ParseKey(%q) = %q, %v, want it unchanged", key, got, err)
		}
	}
	for typed, cause := range map[string]string{
		"": "empty", "/": "empty", "//a": "segment", "a/": "segment", "a//b": "segment", ".": "segment", "a/../b": "segment",
		"a/b/c/d/e/f/g/h/i": "more than 8", longest + "x": "201 bytes",
		strings.Repeat("\u0958", 60): "360 bytes", // 180 bytes before NFC
		"a b":                        `' '`, "a=b": `'='`, "=catalog": `'='`, "a%2Fb": `'%'`, "a!b": `'!'`, "a?b": `'?'`, "a#b": `'#'`, `a\b`: `'\\'`,
		"a\x00b": `'\x00'`, "a\u202eb": `'\u202e'`, "pay\u200dpal": `'\u200d'`, "a\xffb": "UTF-8", "a\ufffdb": "holds",
		"hello\ufe0f": `'\ufe0f'`, "\u3164": `'\u3164'`,
		"API": "reserved", "api/x": "reserved", "Admin": "reserved", "HealthZ": "reserved", ".well-known/x": "reserved",
		"readyz": "reserved", "rest": "reserved", "v4": "reserved", "yourls-api.php": "reserved",
	} {
		_, err := link.ParseKeyOn(typed, link.DefaultDomain)
		wantCause(t, typed, err, cause)
	}
}

func TestTags(t *testing.T) {
	tags, err := link.ParseTags([]string{" Café ", "", "CAFE\u0301", "b"})
	testkit.Must(t, err)
	testkit.Equal(t, "tags", strings.Join(tags, "|"), "Café|b")
	testkit.Equal(t, "same in another order and case", link.SameTags(tags, []string{"B", "café"}), true)
	testkit.Equal(t, "same as a part", link.SameTags([]string{"b"}, tags), false)

	var many []string
	for i := range 65 {
		many = append(many, strings.Repeat("x", i+1))
	}
	for cause, typed := range map[string][]string{"more than 64": many, "256 bytes": {strings.Repeat("x", 256)}, "U+001B": {"a\x1bb"}} {
		_, err := link.ParseTags(typed)
		wantCause(t, typed[0], err, cause)
	}
}

func TestExpiry(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for typed, want := range map[string]string{
		"2030-06-01T12:00:00+03:00": "2030-06-01T09:00:00Z",
		"2030-06-01 12:00:00z":      "2030-06-01T12:00:00Z",
		" 2030-01-01 ":              "2030-01-01T23:59:59Z",
		"9999-12-31":                "9999-12-31T23:59:59Z",
	} {
		got, err := link.ParseExpiry(typed, now)
		testkit.Must(t, err)
		testkit.Equal(t, typed, got.Format(time.RFC3339Nano), want)
	}
	for typed, cause := range map[string]string{
		"2029-12-31": "past", "2030-01-01T12:00:00Z": "past", "0001-01-01T00:00:00Z": "past",
		"2030-06-01T12:00:00": "no time zone", "03/04/2031": "neither", "2030-02-30": "neither", "tomorrow": "neither",
		"9999-12-31T23:00:00-05:00": "9999",
	} {
		_, err := link.ParseExpiry(typed, now)
		wantCause(t, typed, err, cause)
	}
}

func BenchmarkDecode(b *testing.B) {
	data := []byte("https://example.com/some/page?with=a-query\n" +
		`{"rev":1,"state":"active","owner":"w5o3uxdcho","request":"00000000000000ff","created":"2030-06-01T09:00:00.123456Z"}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := link.Decode("k", data); err != nil {
			b.Fatal(err)
		}
	}
}
