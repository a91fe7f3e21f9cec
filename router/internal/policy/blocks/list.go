package blocks

import (
	"fmt"
	"hash/maphash"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shortring/internal/link"
	"shortring/router/internal/edge/watched"
)

// maxListBytes holds several million entries, in any format.
const maxListBytes = 256 << 20

// ownNames begin most files in hosts format, and are no entries.
var ownNames = []string{"localhost", "localhost.localdomain", "local", "broadcasthost", "0.0.0.0"}

// List is the hosts in a file. It keeps only their hashes, at 8 bytes each: among a
// million, the chance that another host is taken for one is below 1 in 10^13.
type List struct {
	seed   maphash.Seed
	hashes []uint64
}

func (l *List) has(host string) bool {
	_, found := slices.BinarySearch(l.hashes, maphash.String(l.seed, host))
	return found
}

// OpenList reads a file in hosts format, or with one host a line. Public lists
// have stray lines, so those are only reported, unless they are most of the file.
func OpenList(path string, logger *slog.Logger) (*watched.File[List], error) {
	return watched.Open(path, maxListBytes, func(content []byte) (*List, error) {
		text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), content)
		if err != nil {
			return nil, err
		}
		list, strays, firstStray := parseList(string(text))
		if strays > len(list.hashes) {
			return nil, fmt.Errorf("is neither in hosts format nor one host a line: %d entries name no host, the first on line %d", strays, firstStray)
		}
		if strays > 0 {
			logger.Warn("some entries of a blocklist name no host, and are passed over", "file", path, "entries", strays, "first_line", firstStray)
		}
		return list, nil
	})
}

func parseList(text string) (list *List, strays, firstStray int) {
	if !strings.Contains(text, "\n") { // as spreadsheets on a Mac save it
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	list = &List{seed: maphash.MakeSeed()}
	number := 0
	for line := range strings.Lines(text) {
		number++
		for _, name := range namesIn(line) {
			if host, whole := wholeHost(name); whole {
				list.hashes = append(list.hashes, maphash.String(list.seed, host))
			} else if strays++; firstStray == 0 {
				firstStray = number
			}
		}
	}
	slices.Sort(list.hashes)
	list.hashes = slices.Clone(slices.Compact(list.hashes))
	return list, strays, firstStray
}

// wholeHost refuses what is about less than a host, and may not condemn it: a page, a mailbox, an ad
// blocker's rule for part of a page. A bare word, such as a column's heading, is no top-level domain.
func wholeHost(name string) (host string, whole bool) {
	_, path, _ := strings.Cut(strings.Replace(name, "://", "", 1), "/")
	if path != "" || strings.ContainsAny(name, "@?#") {
		return "", false
	}
	host, err := link.ParseHost(name)
	return host, err == nil && strings.ContainsAny(strings.TrimRight(name, "."), ".:。")
}

func namesIn(line string) []string {
	names := strings.Fields(strings.TrimPrefix(line, "\ufeff")) // files that were joined keep their marks
	if comment := slices.IndexFunc(names, func(name string) bool { return strings.ContainsAny(name[:1], "#!;") }); comment >= 0 {
		names = names[:comment]
	}
	switch len(names) {
	case 0:
		return nil
	case 1:
		return []string{strings.Trim(names[0], `|^",;`)} // as ad blockers and spreadsheets wrap a host
	}
	if _, numeric := link.HostAddress(names[0]); !numeric {
		return []string{line} // prose, whose words must not block anything
	}
	// In hosts format a comment needs no space before it.
	if last := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "#") }); last >= 0 {
		names = names[:last+1]
		names[last], _, _ = strings.Cut(names[last], "#")
	}
	return slices.DeleteFunc(names[1:], func(name string) bool {
		return slices.Contains(ownNames, strings.ToLower(name)) || strings.HasPrefix(name, "ip6-")
	})
}
