package blocks

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"shortring/internal/testkit"
)

// writeList writes the content to a new file, and returns the file's path.
func writeList(tb testing.TB, content string) string {
	tb.Helper()
	path := filepath.Join(testkit.Dir(tb), "list")
	testkit.Must(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	const clean = "a.example\nxn--bcher-kva.example\n203.0.113.9\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	testkit.Must(t, err)
	for name, content := range map[string]string{
		"clean":           clean,
		"no last newline": strings.TrimSpace(clean),
		"Windows":         "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"Mac":             strings.ReplaceAll("# hosts\n"+clean, "\n", "\r"),
		"UTF-16":          utf16,
		"spellings":       "\n  A.Example.\t\n*.Bücher.example\n0xcb.0.113.9\na.example\n",
		"comments":        "# a\n! b\n; c\n# caf\xe9\na.example # good.example\nbücher.example ; good.example\n203.0.113.9\t! x\n",
		"hosts": "127.0.0.1 localhost localhost.localdomain\n255.255.255.255 broadcasthost\n::1 ip6-localhost\nfe80::1%lo0 localhost\n" +
			"0.0.0.0 0.0.0.0\n0.0.0.0\ta.example  bücher.example#not good.example\n:: 203.0.113.9 ; good.example\n",
		"joined":      "0.0.0.0 a.example\n\ufeff0.0.0.0 bücher.example\n\ufeff203.0.113.9\n",
		"spreadsheet": "host\n\"a.example\"\nbücher.example,\n203.0.113.9;\n",
		"ad blocker":  "[Adblock Plus 2.0]\n||a.example^\n||bücher.example^\n||203.0.113.9^\n@@||good.example^\ngood.example##.banner\n",
		"URLs":        "https://a.example/\nhttp://bücher.example\n203.0.113.9:8080\nhttps://good.example/page\nhttps://good.example/#/page\ngood.example?page\n",
		"strays":      clean + "someone@good.example\nsee good.example\n2030\n",
	} {
		file, err := OpenList(writeList(t, content), testkit.Logger(t))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		testkit.Equal(t, name+": entries", len(file.Current().hashes), 3)
		for host := range strings.FieldsSeq(clean) {
			testkit.Equal(t, name+" has "+host, file.Current().has(host), true)
		}
	}
}

func TestAFileThatIsNotAListIsRefused(t *testing.T) {
	for _, content := range []string{"<html>\n<title>Not Found</title>\n", "a.example,phishing\nb.example,malware\n", "\x1f\x8b\x08\x00\xff"} {
		_, err := OpenList(writeList(t, content), testkit.Logger(t))
		if err == nil || !strings.Contains(err.Error(), "the first on line 1") {
			t.Errorf("%q: got %v, want an error that names the line", content, err)
		}
	}
}

// BenchmarkMillionHosts reads a list in hosts format, and looks a host up in it.
func BenchmarkMillionHosts(b *testing.B) {
	var text strings.Builder
	for i := range 1_000_000 {
		fmt.Fprintf(&text, "0.0.0.0 host-%d.lists.example\n", i)
	}
	path := writeList(b, text.String())
	text.Reset()
	open := func(b *testing.B) *List {
		b.Helper()
		file, err := OpenList(path, testkit.Logger(b))
		testkit.Must(b, err)
		testkit.Equal(b, "entries", len(file.Current().hashes), 1_000_000)
		return file.Current()
	}
	b.Run("read", func(b *testing.B) {
		b.ReportAllocs()
		var list *List
		before := testkit.LiveBytes()
		for b.Loop() {
			list = open(b)
		}
		b.ReportMetric((testkit.LiveBytes()-before)/(1<<20), "MiB-kept")
		runtime.KeepAlive(list)
	})
	b.Run("look", func(b *testing.B) {
		list := open(b)
		for b.Loop() {
			list.has("www.example.com")
		}
	})
}
