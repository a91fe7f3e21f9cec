package ops

import (
	"encoding/json"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr string }
	}
}

// readDashboard reads the Grafana dashboard, and fills in its variables as Grafana would.
func readDashboard(t *testing.T) (d dashboard) {
	t.Helper()
	variables := strings.NewReplacer("$job", "shortring", "$__rate_interval", "1m")
	testkit.Must(t, json.Unmarshal([]byte(variables.Replace(readFile(t, "grafana/shortring.json"))), &d))
	return d
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	d := readDashboard(t)
	for _, variable := range d.Templating.List {
		queries = append(queries, captures(`^label_values\((\w+), job\)$`, variable.Query)...)
	}
	testkit.Equal(t, "variables that have a query", len(queries), 1)
	testkit.Equal(t, "there are panels", len(d.Panels) > 0, true)
	for _, panel := range d.Panels {
		testkit.Equal(t, panel.Title+" has a query", len(panel.Targets) > 0, true)
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

// panelQuery returns a panel's first query.
func panelQuery(t *testing.T, title string) string {
	t.Helper()
	for _, panel := range readDashboard(t).Panels {
		if panel.Title == title {
			return "(" + panel.Targets[0].Expr + ")"
		}
	}
	t.Fatalf("the dashboard has no panel %q", title)
	return ""
}
