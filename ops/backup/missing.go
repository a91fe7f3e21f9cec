package backup

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/internal/wire"
)

// clockSkew is how far the clock of a node may be behind that of the machine which takes a backup.
const clockSkew = time.Minute

// isBehind reports whether a dump may lack writes that were acknowledged before its backup began.
// The dump of an earlier release does not say so, and is judged by its time.
func isBehind(dump wire.DumpHeader, began time.Time) bool {
	if dump.Current != nil {
		return !*dump.Current
	}
	return dump.Complete.Before(began.Add(-clockSkew))
}

// Missing says, in a sentence for each, what the backup may lack of what its cluster had acknowledged.
func (s Summary) Missing() []string {
	missing := []string{}
	for _, prefix := range s.Prefixes {
		missing = append(missing, prefix.Missing()...)
	}
	return missing
}

// Missing is Summary.Missing for one prefix. A loss of clicks that was accepted does not count.
func (p Prefix) Missing() (missing []string) {
	say := func(format string, parts ...any) {
		missing = append(missing, "prefix "+p.Prefix+" "+fmt.Sprintf(format, parts...))
	}
	switch {
	case p.Behind && p.Complete.IsZero():
		say("had no quorum, and came from a replica that may lack any number of links and changes")
	case p.Behind:
		say("had no quorum, and came from a replica that may lack the links and changes from %s on", p.Complete.UTC().Format(time.RFC3339))
	}
	switch {
	case p.ClicksLost && p.ClicksLostAt.IsZero():
		say("had lost clicks; see: shortring status")
	case p.ClicksLost:
		say("had lost the clicks from before %s; see: shortring status", p.ClicksLostAt.UTC().Format(time.RFC3339))
	}
	if p.Damaged > 0 {
		say("had damaged keys, so the backup has no record of them: %s; to take them from an older backup, see: shortring check --help",
			nameSome(p.DamagedKeys, p.Damaged))
	}
	return missing
}

// nameSome lists the first keys of a larger number.
func nameSome(keys []string, count int64) string {
	names := strings.Join(keys, ", ")
	more := count - int64(len(keys))
	if more > 0 {
		names += ", and " + humanize.Comma(more) + " more"
	}
	return names
}
