package ops

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// captures returns the first group of every match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestPromtoolAcceptsTheConfigAndPassesTheCases(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"check config prometheus/prometheus.yml", "test rules prometheus/rules_test.yml", "test rules prometheus/days_test.yml"} {
		// Reading the file makes go test drop its cached result when the file changes.
		readFile(t, args[strings.LastIndex(args, " ")+1:])
		if printed, err := exec.Command(testkit.Program(t, "promtool"), strings.Fields(args)...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, printed)
		}
	}
}

func TestEveryAlertHasCasesAndASection(t *testing.T) {
	t.Parallel()
	rules, page := readFile(t, "prometheus/rules.yml"), manual(t, "monitoring")
	cases := readFile(t, "prometheus/rules_test.yml") + readFile(t, "prometheus/days_test.yml")
	firing := captures(`alertname: (\w+)\s+exp_alerts:\s+- exp_labels`, cases)
	quiet := captures(`alertname: (\w+),?\s+exp_alerts: \[\]`, cases)

	var alerts []string
	for _, rule := range strings.Split(rules, "- alert: ")[1:] {
		name := strings.Fields(rule)[0]
		alerts = append(alerts, name)
		testkit.Equal(t, name+" has a case that fires", slices.Contains(firing, name), true)
		testkit.Equal(t, name+" has a case that does not", slices.Contains(quiet, name), true)
		testkit.Equal(t, name+"'s runbook", strings.Join(captures(`runbook: (\S+)`, rule), " "), "docs/monitoring.md#"+strings.ToLower(name))
		testkit.Equal(t, name+"'s severity in the manual",
			strings.ToLower(strings.Join(captures(`### `+name+`\n\n(\w+)\.`, page), " ")), strings.Join(captures(`severity: (\w+)`, rule), " "))
	}
	testkit.Equal(t, "the manual's sections", strings.Join(captures(`(?m)^### (Shortring\w+)$`, page), " "), strings.Join(alerts, " "))
	// A case that expects an alert not to fire would pass in promtool even if the alert's name were misspelt.
	for _, name := range quiet {
		testkit.Equal(t, name+" is an alert", slices.Contains(alerts, name), true)
	}
}
