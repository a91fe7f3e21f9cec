package visitor

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/time/rate"

	"shortring/internal/testkit"
)

// classified is one row of a table of labelled user agents: the result for the row's first column, and the labels in
// its other columns.
type classified struct {
	*Agent
	labels []string
}

func classifyCorpus(t *testing.T, name string) (rows []classified) {
	t.Helper()
	agents := NewAgents()
	agents.botCheckTime = rate.NewLimiter(rate.Inf, 1)
	for _, line := range strings.Split(strings.TrimSuffix(string(testkit.Corpus(t, name)), "\n"), "\n")[1:] {
		cells := strings.Split(line, "\t")
		agent := agents.Classify([]byte(cells[0][:min(len(cells[0]), MaxAgentBytes)]))
		testkit.Equal(t, "guessed", agent.Guessed, false)
		rows = append(rows, classified{agent, cells[1:]})
	}
	return rows
}

// atLeast fails the test unless the given percentage of rows is right. check reports whether a row counts at all, and
// whether it is right.
func atLeast(t *testing.T, what string, percent int, rows []classified, check func(classified) (counts, right bool)) {
	t.Helper()
	var all, good int
	for _, row := range rows {
		counts, right := check(row)
		if counts && right {
			all++
			good++
		} else if counts {
			all++
		}
	}
	t.Logf("%s: %d of %d", what, good, all)
	if all == 0 || 100*good < percent*all {
		t.Errorf("%s: want %d%%", what, percent)
	}
}

func TestBotsAreFound(t *testing.T) {
	t.Parallel()
	rows := classifyCorpus(t, "data/bots.tsv")
	atLeast(t, "previews", 100, rows, func(row classified) (bool, bool) { return row.labels[0] == "yes", row.Bot })
	atLeast(t, "bots", 98, rows, func(row classified) (bool, bool) { return true, row.Bot })
}

// These maps give, for each of this package's names, the labels that the corpus's three sources use for it. Rows with
// any other label are not compared.
var (
	browserLabels = map[string][]string{
		"Chrome": {"Chrome", "Mobile Chrome"}, "Safari": {"Safari", "Mobile Safari"}, "Firefox": {"Firefox", "Mobile Firefox"},
		"Edge": {"Edge", "Microsoft Edge"}, "IE": {"IE", "Internet Explorer", "IEMobile"}, "Opera": {"Opera"}, "Vivaldi": {"Vivaldi"},
		"Samsung Browser": {"Samsung Internet", "Samsung Internet for Android"}, "Yandex Browser": {"Yandex", "Yandex Browser"},
		"Android Browser": {"Android Browser"}, "Amazon Silk": {"Amazon Silk", "Silk"}, "Huawei Browser": {"Huawei Browser"},
	}
	systemLabels = map[string][]string{
		"Windows": {"Windows", "Windows XP", "Windows Vista", "Windows 7", "Windows 8", "Windows 8.1", "Windows 10", "Windows 98"},
		"Android": {"Android"}, "iOS": {"iOS", "iPhone", "iPad", "iPod"}, "macOS": {"macOS", "Mac OS", "Mac OSX"},
		"Linux": {"Linux", "Debian", "Ubuntu", "Mint", "Fedora", "Red Hat"}, "ChromeOS": {"Chrome OS", "ChromeOS", "Chromium OS"},
	}
	deviceLabels = map[string][]string{"desktop": {"desktop", "pc"}, "mobile": {"mobile"}, "tablet": {"tablet"}, "tv": {"tv", "smarttv"}}
)

func agrees(names map[string][]string, label, got string) (counts, right bool) {
	for name, labels := range names {
		if slices.Contains(labels, label) {
			return true, name == got
		}
	}
	return false, false
}

func TestBrowsersAreNamedAndSeldomTakenForBots(t *testing.T) {
	t.Parallel()
	rows := classifyCorpus(t, "data/browsers.tsv")
	for _, row := range rows {
		testkit.Equal(t, "taken for a bot: "+row.text, row.Bot, false)
	}
	atLeast(t, "browser", 90, rows, func(row classified) (bool, bool) {
		return agrees(browserLabels, row.labels[0], row.Browser)
	})
	atLeast(t, "system", 90, rows, func(row classified) (bool, bool) {
		return agrees(systemLabels, row.labels[1], row.System)
	})
	atLeast(t, "device", 90, rows, func(row classified) (bool, bool) {
		return agrees(deviceLabels, row.labels[2], row.Device)
	})
}
