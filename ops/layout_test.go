package ops

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

func TestImportsPointDownTheDesignsTable(t *testing.T) {
	t.Parallel()
	_, table, _ := strings.Cut(manual(t, "design"), "Imports point down")
	table, _, _ = strings.Cut(table, "\n## ")
	folders := captures("(?m)^\\| `([\\w/]+)` \\|", table)
	rowOf := func(pkg string) int {
		return slices.IndexFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", "shortring/"+folder+"/") })
	}
	list := exec.Command(testkit.Program(t, "go"), "list", "-buildvcs=false", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "shortring/...")
	for line := range strings.Lines(output(t, list)) {
		names := strings.Fields(line)
		from := names[0]
		if strings.Contains(from, "/testkit") || strings.HasSuffix(from, "/routertest") { // only tests import them
			continue
		}
		if rowOf(from) < 0 {
			t.Fatalf("the table lacks %s", from)
		}
		for _, to := range names[1:] {
			row := rowOf(to)
			if row >= 0 && (row < rowOf(from) || folders[rowOf(from)] == "router" && slices.Contains([]string{"shard", "fsstore"}, folders[row])) {
				t.Errorf("%s imports %s", from, to)
			}
		}
	}
}
