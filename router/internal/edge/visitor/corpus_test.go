package visitor

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/time/rate"

	"shortring/internal/testkit"
)

// judged is a row of a table of labelled agents, whose first column is the agent.
type judged struct {
	*Agent
	labels []string
}

func judgeCorpus(t *testing.T, name string) (rows []judged) {
	t.Helper()
	agents := NewAgents()
	agents.budget = rate.NewLimiter(rate.Inf, 1)
	for _, line := range strings.Split(strings.TrimSuffix(string(testkit.Corpus(t, name)), "\n"), "\n")[1:] {
		cells := strings.Split(line, "\t")
		agent := agents.Judge([]byte(cells[0][:min(len(cells[0]), MaxAgentBytes)]))
		testkit.Equal(t, "guessed", agent.Guessed, false)
		rows = append(rows, judged{agent, cells[1:]})
	}
	return rows
}

// atLeast wants a share of the rows that count to be right.
func atLeast(t *testing.T, what string, percent int, rows []judged, check func(judged) (counts, right bool)) {
	t.Helper()
	var all, good int
	for _, row := range rows {
		if counts, right := check(row); counts && right {
			all, good = all+1, good+1
		} else if counts {
			all++
		}
	}
	if t.Logf("%s: %d of %d", what, good, all); all == 0 || 100*good < percent*all {
		t.Errorf("%s: want %d%%", what, percent)
	}
}

func TestBotsAreFound(t *testing.T) {
	t.Parallel()
	rows := judgeCorpus(t, "data/bots.tsv")
	atLeast(t, "previews", 95, rows, func(row judged) (bool, bool) { return row.labels[0] == "yes", row.Bot })
	atLeast(t, "bots", 85, rows, func(row judged) (bool, bool) { return true, row.Bot })
}

// The labels are in the words of three sources. Those for which we have no name are not compared.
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
	rows := judgeCorpus(t, "data/browsers.tsv")
	// The library's rules find a bot's name inside these few, all rare or extinct.
	const knownFalseAlarms = 4
	alarms := slices.DeleteFunc(slices.Clone(rows), func(row judged) bool { return !row.Bot })
	for _, row := range alarms {
		t.Log("taken for a bot:", row.text)
	}
	if t.Logf("false alarms: %d of %d", len(alarms), len(rows)); len(alarms) > knownFalseAlarms {
		t.Errorf("want at most %d false alarms", knownFalseAlarms)
	}
	atLeast(t, "browser", 80, rows, func(row judged) (bool, bool) { return agrees(browserLabels, row.labels[0], row.Browser) })
	atLeast(t, "system", 90, rows, func(row judged) (bool, bool) { return agrees(systemLabels, row.labels[1], row.System) })
	atLeast(t, "device", 80, rows, func(row judged) (bool, bool) { return agrees(deviceLabels, row.labels[2], row.Device) })
}
