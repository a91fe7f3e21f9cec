package ops

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// mentions reports whether an expression has another, given as text, among its parts.
func mentions(within ast.Expr, text string) (found bool) {
	ast.Inspect(within, func(node ast.Node) bool {
		part, isExpr := node.(ast.Expr)
		found = found || isExpr && types.ExprString(part) == text
		return !found
	})
	return found
}

// hidesStatement reports whether the header of an if or a switch does more than prepare its own condition.
// An if may declare what its condition tests, or assign the error that it tests.
func hidesStatement(node ast.Node) bool {
	if statement, isSwitch := node.(*ast.SwitchStmt); isSwitch {
		return statement.Init != nil
	}
	statement, isIf := node.(*ast.IfStmt)
	if !isIf || statement.Init == nil {
		return false
	}
	assignment, isAssignment := statement.Init.(*ast.AssignStmt)
	if !isAssignment || len(assignment.Rhs) > 1 {
		return true
	}
	isTested := func(target ast.Expr) bool { return mentions(statement.Cond, types.ExprString(target)) }
	if assignment.Tok == token.DEFINE {
		return !slices.ContainsFunc(assignment.Lhs, isTested)
	}
	last, isName := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	return !isName || last.Name != "err" && !strings.HasSuffix(last.Name, "Err") || !isTested(last)
}

// linesThatHideStatements returns the lines of a file on which hidesStatement finds a header.
func linesThatHideStatements(t *testing.T, path, source string) (lines []int) {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	testkit.Must(t, err)
	ast.Inspect(file, func(node ast.Node) bool {
		if hidesStatement(node) {
			lines = append(lines, positions.Position(node.Pos()).Line)
		}
		return true
	})
	return lines
}

func TestNoHeaderOfAnIfHidesAStatement(t *testing.T) {
	t.Parallel()
	const sample = `package p; func f() {
		if err := g(); err != nil {}
		if n, err = g(); err != nil {}
		if release(); done {}
		if list = append(list, 1); len(list) > 9 {}
		if n := g(); done {}
		switch n = g(); {}
	}`
	testkit.Equal(t, "the sample's faults are found", slices.Equal(linesThatHideStatements(t, "sample.go", sample), []int{4, 5, 6, 7}), true)

	testkit.Must(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "node_modules" || entry.Name() == ".git":
			return fs.SkipDir
		case filepath.Ext(path) != ".go":
			return nil
		}
		source, err := os.ReadFile(path)
		for _, line := range linesThatHideStatements(t, path, string(source)) {
			t.Errorf("%s:%d hides a statement in a header; give the statement a line of its own", path, line)
		}
		return err
	}))
}
