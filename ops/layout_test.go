package ops

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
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
	for line := range strings.Lines(listPackages(t, `{{.ImportPath}} {{join .Imports " "}}`, "shortring/...")) {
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

// The router's package comment describes these layers.
func TestTheRoutersLayersImportOnlyWhatTheyMay(t *testing.T) {
	t.Parallel()
	const root = "shortring/router/internal/"
	mayImport := map[string][]string{
		"front":   {"service", "policy", "edge", "shards"},
		"service": {"policy", "edge", "shards"},
		"visit":   {"policy", "edge", "shards"},
		"policy":  {"edge", "shards"},
		"edge":    {},
		"shards":  {},
	}
	layerOf := func(pkg string) string {
		layer, _, _ := strings.Cut(strings.TrimPrefix(pkg, root), "/")
		return layer
	}
	// Deps has the indirect imports too.
	for line := range strings.Lines(listPackages(t, `{{.ImportPath}} {{join .Deps " "}}`, root+"...")) {
		names := strings.Fields(line)
		from := layerOf(names[0])
		if from == "routertest" {
			continue
		}
		if mayImport[from] == nil {
			t.Errorf("%s is in no layer", names[0])
		}
		for _, to := range names[1:] {
			if strings.HasPrefix(to, root) && layerOf(to) != from && !slices.Contains(mayImport[from], layerOf(to)) {
				t.Errorf("%s depends on %s", names[0], to)
			}
		}
	}
}

// A type with more methods has more than one job, and small files would hide that.
func TestNoTypeHasTooManyMethods(t *testing.T) {
	t.Parallel()
	const maxMethods = 80
	const format = `{{range .GoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	counts := map[string]int{}
	for line := range strings.Lines(listPackages(t, format, "shortring/...")) {
		pkg, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		if path == "" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		testkit.Must(t, err)
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv != nil {
				receiver, _, _ := strings.Cut(types.ExprString(function.Recv.List[0].Type), "[")
				counts[pkg+"."+strings.TrimPrefix(receiver, "*")]++
			}
		}
	}
	testkit.Equal(t, "methods were found", counts["shortring/router.Router"] > 0, true)
	for name, count := range counts {
		if count > maxMethods {
			t.Errorf("%s has %d methods, and may have %d", name, count, maxMethods)
		}
	}
}

// listPackages returns what "go list" prints in this format for the packages that match a pattern.
func listPackages(t *testing.T, format, pattern string) string {
	t.Helper()
	return output(t, exec.Command(testkit.Program(t, "go"), "list", "-buildvcs=false", "-f", format, pattern))
}
