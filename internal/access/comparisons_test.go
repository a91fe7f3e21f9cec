package access

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

const (
	thisPackage = "shortring/internal/access"
	moduleRoot  = "../.."
)

// listedPackage is what "go list" says of a package. Export is the file that holds its compiled types.
type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles, Deps           []string
}

// module holds the module's packages and all that they import, and finds comparisons of roles by their types.
type module struct {
	packages map[string]listedPackage
	files    *token.FileSet
	importer types.Importer
}

func loadModule(t *testing.T) *module {
	t.Helper()
	const fields = "-json=ImportPath,Dir,Export,GoFiles,Deps"
	list := exec.Command(testkit.Program(t, "go"), "list", "-buildvcs=false", "-export", "-deps", fields, "shortring/...")
	list.Stderr = t.Output()
	output, err := list.Output()
	testkit.Must(t, err)
	m := &module{packages: map[string]listedPackage{}, files: token.NewFileSet()}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var one listedPackage
		testkit.Must(t, decoder.Decode(&one))
		m.packages[one.ImportPath] = one
	}
	m.importer = importer.ForCompiler(m.files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(m.packages[path].Export)
	})
	return m
}

// comparisons returns the places in the files of one package at which a role is compared.
func (m *module) comparisons(t *testing.T, path string, files []*ast.File) (places []token.Position) {
	t.Helper()
	info := typeInfo{&types.Info{Types: map[ast.Expr]types.TypeAndValue{}}}
	_, err := (&types.Config{Importer: m.importer}).Check(path, m.files, files, info.Info)
	testkit.Must(t, err)
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if info.comparesRole(node) {
				places = append(places, m.files.Position(node.Pos()))
			}
		}
	}
	return places
}

type typeInfo struct{ *types.Info }

var comparingCall = regexp.MustCompile(`^(bytes|cmp|reflect|slices|strings)\.(Compare|Contains|DeepEqual|Equal|Has|Index|Less)`)

// comparesRole allows the two checks that only validate a role: whether it is empty, and whether Roles has it.
func (info typeInfo) comparesRole(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.BinaryExpr:
		operands := []ast.Expr{node.X, node.Y}
		isComparison := node.Op.Precedence() == token.EQL.Precedence()
		isEmpty := func(operand ast.Expr) bool { return types.ExprString(operand) == `""` }
		return isComparison && slices.ContainsFunc(operands, info.isRole) && !slices.ContainsFunc(operands, isEmpty)
	case *ast.SwitchStmt:
		return node.Tag != nil && info.isRole(node.Tag)
	case *ast.IndexExpr:
		return info.Types[node.Index].IsValue() && info.isRole(node.Index)
	case *ast.CallExpr:
		name := types.ExprString(node.Fun)
		validates := name == "slices.Contains" && types.ExprString(node.Args[0]) == "access.Roles"
		return comparingCall.MatchString(name) && slices.ContainsFunc(node.Args, info.isRole) && !validates
	}
	return false
}

// isRole reports whether an expression is a Role, a Role converted to a string, or the role of the API's User.
func (info typeInfo) isRole(expression ast.Expr) bool {
	switch expression := ast.Unparen(expression).(type) {
	case *ast.CallExpr:
		if info.Types[expression.Fun].IsType() && info.isRole(expression.Args[0]) {
			return true
		}
	case *ast.SelectorExpr:
		if expression.Sel.Name == "Role" && info.hasType(expression.X, "shortring/internal/api.User") {
			return true
		}
	}
	return info.hasType(expression, thisPackage+".Role")
}

func (info typeInfo) hasType(expression ast.Expr, name string) bool {
	found := info.TypeOf(expression)
	return found != nil && strings.TrimPrefix(found.String(), "*") == name
}

func TestNoOtherCodeComparesRoles(t *testing.T) {
	m := loadModule(t)
	for path, one := range m.packages {
		knowsRoles := slices.Contains(one.Deps, thisPackage) || slices.Contains(one.Deps, "shortring/internal/api")
		if !knowsRoles {
			continue
		}
		var files []*ast.File
		for _, name := range one.GoFiles {
			file, err := parser.ParseFile(m.files, filepath.Join(one.Dir, name), nil, parser.SkipObjectResolution)
			testkit.Must(t, err)
			files = append(files, file)
		}
		for _, place := range m.comparisons(t, path, files) {
			t.Errorf("%s compares a role; ask access.Can instead", place)
		}
	}

	t.Run("each way to compare is noticed", func(t *testing.T) {
		for statement, want := range map[string]int{
			`_ = u.Role == access.Admin`:                          1,
			`_ = "author" != string(u.Role)`:                      1,
			`_ = shown.Role == "admin"`:                           1,
			`switch u.Role {}`:                                    1,
			`_ = map[access.Role]bool{}[u.Role]`:                  1,
			`_ = slices.Contains([]access.Role{"admin"}, u.Role)`: 1,
			`_ = slices.Index(access.Roles, u.Role)`:              1,
			`_ = slices.Contains(access.Roles, u.Role)`:           0,
			`_ = u.Role == ""`:                                    0,
			`u.Role = access.Viewer`:                              0,
		} {
			source := `package p; import ("slices"; "shortring/internal/access"; "shortring/internal/api")
				var _ = slices.Max[[]int]; func _(u access.User, shown api.User) { ` + statement + ` }`
			file, err := parser.ParseFile(m.files, "p.go", source, parser.SkipObjectResolution)
			testkit.Must(t, err)
			testkit.Equal(t, statement, len(m.comparisons(t, "p", []*ast.File{file})), want)
		}
	})
}

func TestNoTemplateComparesRoles(t *testing.T) {
	patterns := []string{`User\.Role`}
	for _, role := range Roles {
		patterns = append(patterns, `"`+string(role)+`"`)
	}
	comparison := regexp.MustCompile(`\{\{[^}]*\b(eq|ne|lt|le|gt|ge) [^}]*(` + strings.Join(patterns, "|") + `)[^}]*\}\}`)
	testkit.Equal(t, "a comparison is noticed", comparison.MatchString(`{{if ne .User.Role "author"}}`), true)

	templates := 0
	testkit.Must(t, filepath.WalkDir(moduleRoot, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".html" {
			return err
		}
		templates++
		text, err := os.ReadFile(path)
		for _, found := range comparison.FindAll(text, -1) {
			t.Errorf("%s compares a role in %s; give the page a method that asks access.Can", path, found)
		}
		return err
	}))
	testkit.Equal(t, "templates were found", templates > 0, true)
}
