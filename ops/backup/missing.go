package backup

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/internal/wire"
)

// clockSkew is how far a node's clock may be behind the clock of the machine that takes the backup, without the node's
// dump being taken for an outdated one.
const clockSkew = time.Minute

// isBehind reports whether a dump may lack writes that were acknowledged before its backup began. The header of a dump
// from an earlier release does not report so, and isBehind then decides by the time up to which that dump is complete.
func isBehind(dump wire.DumpHeader, began time.Time) bool {
	if dump.Current != nil {
		return !*dump.Current
	}
	return dump.Complete.Before(began.Add(-clockSkew))
}

// Missing returns one sentence for each kind of data that the cluster had acknowledged and that the backup may lack.
func (s Summary) Missing() []string {
	missing := []string{}
	for _, prefix := range s.Prefixes {
		missing = append(missing, prefix.Missing()...)
	}
	return missing
}

// Missing returns the sentences of Summary.Missing that concern this prefix. It does not report a loss of clicks that
// an admin has accepted.
func (p Prefix) Missing() (missing []string) {
	report := func(format string, parts ...any) {
		missing = append(missing, "prefix "+p.Prefix+" "+fmt.Sprintf(format, parts...))
	}
	switch {
	case p.Behind && p.Complete.IsZero():
		report("had no quorum, and came from a replica that may lack any number of links and changes")
	case p.Behind:
		report("had no quorum, and came from a replica that may lack the links and changes from %s on",
			p.Complete.UTC().Format(time.RFC3339))
	}
	switch {
	case p.ClicksLost && p.ClicksLostAt.IsZero():
		report("had lost clicks; see: shortring status")
	case p.ClicksLost:
		report("had lost clicks from before %s; see: shortring status", p.ClicksLostAt.UTC().Format(time.RFC3339))
	}
	if p.Damaged > 0 {
		report("had damaged keys, so the backup has no record of them: %s; "+
			"to take them from an older backup, see: shortring check --help",
			listKeys(p.DamagedKeys, p.Damaged))
	}
	return missing
}

// listKeys joins keys with commas. count is the total of which keys are the first few, and the text ends by saying how
// many more there are.
func listKeys(keys []string, count int64) string {
	names := strings.Join(keys, ", ")
	more := count - int64(len(keys))
	if more > 0 {
		names += ", and " + humanize.Comma(more) + " more"
	}
	return names
}
