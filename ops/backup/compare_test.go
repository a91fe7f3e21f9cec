package backup

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestCompareFindsAllThatTheNewerBackupLacks(t *testing.T) {
	about, blog := record("about", 2, "about"), record("blog", 1, "blog")
	both, clicked := []link.Record{about, blog}, map[string]byte{"blog": 3}
	older := write(t, []string{"a"}, dump{prefix: "a", records: both, clicks: clicked, created: []string{"blog", "blog"}})
	for name, c := range map[string]struct {
		newer []dump
		want  string
	}{
		"the same":                    {newer: []dump{{records: both, clicks: clicked, created: []string{"blog", "blog"}}}},
		"more of each":                {newer: []dump{{records: []link.Record{record("about", 3, "x"), blog, record("c", 1, "c")}, clicks: map[string]byte{"blog": 4}}}},
		"a link is erased":            {newer: []dump{{records: []link.Record{about, {Key: "blog", Revision: 2, State: link.Erased}}}}},
		"a prefix has left":           {newer: []dump{{prefix: "b", records: both[1:], clicks: clicked}, {records: both[:1]}}},
		"audit entries have aged out": {newer: []dump{{records: both, clicks: clicked, auditFrom: new(noon.Add(time.Hour))}}},
		"a loss is accepted":          {newer: []dump{{records: both, auditFrom: &noon, lostAt: noon}}},

		"all audit entries":                      {[]dump{{records: both, clicks: clicked, auditFrom: &noon}}, "audit entries that the new backup lacks: 2"},
		"only another prefix's loss is accepted": {[]dump{{prefix: "b", records: both[1:]}, {records: both[:1], lostAt: noon}}, "clicks of these links: blog"},
		"another link in its place":              {[]dump{{records: []link.Record{blog, record("c", 1, "c")}, clicks: clicked}}, "older form: about"},
		"an edit is undone":                      {[]dump{{records: []link.Record{record("about", 1, "about"), blog}, clicks: clicked}}, "older form: about"},
		"a key is given out again":               {[]dump{{records: []link.Record{about, record("blog", 1, "other")}, clicks: clicked}}, "older form: blog"},
		"a record is damaged":                    {[]dump{{records: []link.Record{about, {Key: "blog"}}, clicks: clicked}}, "older form: blog"},
		"fewer clicks":                           {[]dump{{records: both, clicks: map[string]byte{"blog": 2}}}, "clicks of these links: blog"},
		"a later audit entry":                    {[]dump{{records: both, clicks: clicked, created: []string{"blog"}}}, "audit entries that the new backup lacks: 1"},
	} {
		t.Run(name, func(t *testing.T) {
			c.newer[len(c.newer)-1].prefix = "a"
			var listed []string
			for _, one := range c.newer {
				listed = append(listed, one.prefix)
			}
			missing, err := compareIn(t.Context(), bytes.NewReader(older), bytes.NewReader(write(t, listed, c.newer...)), testkit.Dir(t), 3)
			testkit.Must(t, err)
			if c.want == "" && len(missing) > 0 || c.want != "" && (len(missing) != 1 || !strings.HasSuffix(missing[0], c.want)) {
				t.Errorf("got %q, want %q", missing, c.want)
			}
		})
	}
	_, err := compareIn(t.Context(), bytes.NewReader(older[:len(older)-1]), bytes.NewReader(older), testkit.Dir(t), 1)
	testkit.Equal(t, "an older backup that is cut short is not whole", errors.Is(err, ErrNotWhole), true)
}

func TestDumpOfAnEarlierReleaseIsJudgedByItsTime(t *testing.T) {
	for complete, want := range map[time.Time]bool{{}: true, noon.Add(-time.Hour): true, noon.Add(-time.Second): false} {
		testkit.Equal(t, "behind at "+complete.String(), isBehind(wire.DumpHeader{Complete: complete}, noon), want)
	}
}
