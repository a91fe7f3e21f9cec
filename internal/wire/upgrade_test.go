package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/testkit"
)

func TestNodesThatHoldBackTheUpgrade(t *testing.T) {
	justNow, longAgo := time.Now(), time.Now().Add(-2*upgradeGrace)
	for name, c := range map[string]struct {
		// member is the only node that gossip knows.
		member    cluster.Member
		isReplica bool
		want      string
	}{
		"an upgraded replica":                 {cluster.Member{ID: "n", Reads: format.Latest}, true, "[]"},
		"an upgraded replica that is gone":    {cluster.Member{ID: "n", Reads: format.Latest, GoneSince: longAgo}, true, "[]"},
		"an old replica":                      {cluster.Member{ID: "n"}, true, "[n]"},
		"an old replica that is long gone":    {cluster.Member{ID: "n", GoneSince: longAgo}, true, "[n]"},
		"a replica that gossip does not know": {cluster.Member{ID: "other", Reads: format.Latest}, true, "[n]"},
		"an upgraded router":                  {cluster.Member{ID: "n", Reads: format.Latest}, false, "[]"},
		"an old router":                       {cluster.Member{ID: "n"}, false, "[n]"},
		"an old router that has just gone":    {cluster.Member{ID: "n", GoneSince: justNow}, false, "[n]"},
		"an old router that is long gone":     {cluster.Member{ID: "n", GoneSince: longAgo}, false, "[]"},
	} {
		for _, prefix := range []cluster.Prefix{{Nodes: []string{"n"}}, {ReadOnly: []string{"n"}}} {
			catalog := &cluster.Catalog{}
			if c.isReplica {
				catalog.Prefixes = map[string]cluster.Prefix{"b": prefix}
			}
			nodes := &Directory{Self: c.member}
			testkit.Equal(t, "with "+name, fmt.Sprint(nodes.NotUpgraded(catalog)), c.want)
		}
	}
}

func TestDumpOfALaterFormatIsTooNewAndNotDamaged(t *testing.T) {
	var dump bytes.Buffer
	w := NewDumpWriter(&dump)
	testkit.Must(t, errors.Join(w.Begin(DumpHeader{Format: format.Latest + 1}), w.frame('Z', nil), w.End(0)))
	_, err := ReadDump(bufio.NewReader(&dump), DumpSink{Begin: func(DumpHeader) error { return nil }})
	if !errors.Is(err, format.ErrTooNew) || errors.Is(err, ErrDumpDamaged) {
		t.Errorf("got %v, want only %v", err, format.ErrTooNew)
	}
}
