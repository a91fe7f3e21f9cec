package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"shortring/internal/testkit"
	"shortring/router"
)

func TestCommandsFlagsAndVariablesStay(t *testing.T) {
	t.Parallel()
	root := kong.Must(&commands{}).Model.Node
	nameVariables(root)
	testkit.Promised(t, "flags", describeCommand("shortring", root))
}

func describeCommand(name string, command *kong.Node) []string {
	lines := []string{name}
	for _, flag := range command.Flags {
		long := name + " --" + flag.Name
		lines = append(lines, strings.Join(append([]string{long}, flag.Envs...), " $"))
		for _, alias := range flag.Aliases {
			lines = append(lines, long+" or --"+alias)
		}
		if flag.Tag.Negatable != "" {
			lines = append(lines, name+" --no-"+flag.Name)
		}
		if flag.Short != 0 {
			lines = append(lines, long+" or -"+string(flag.Short))
		}
	}
	for _, child := range command.Children {
		lines = append(lines, describeCommand(name+" "+child.Name, child)...)
		for _, alias := range child.Aliases {
			lines = append(lines, name+" "+child.Name+" or "+alias)
		}
	}
	return lines
}

func TestExportedNamesStay(t *testing.T) {
	t.Parallel()
	var lines []string
	testkit.Must(t, fs.WalkDir(os.DirFS(testkit.RepoFile(".")), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "internal" || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), testkit.RepoFile(name), nil, parser.SkipObjectResolution)
		if err == nil && file.Name.Name != "main" && ast.FileExports(file) {
			for _, line := range describeExports(file) {
				lines = append(lines, path.Dir(name)+": "+line)
			}
		}
		return err
	}))
	// An alias shows the fields of an internal type.
	for alias, aliased := range map[string]reflect.Type{"OIDC": reflect.TypeFor[router.OIDC](), "TLS": reflect.TypeFor[router.TLS]()} {
		for field := range aliased.Fields() {
			lines = append(lines, fmt.Sprintf("router: type %s struct, %s %s", alias, field.Name, field.Type))
		}
	}
	testkit.Promised(t, "go", lines)
}

// describeExports takes a file that holds its exported names alone.
func describeExports(file *ast.File) (lines []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			receiver := strings.Join(typesOf(node.Recv), "")
			if receiver == "" || ast.IsExported(strings.TrimPrefix(receiver, "*")) {
				lines = append(lines, fmt.Sprintf("func %s(%s) (%s)", strings.TrimPrefix(receiver+"."+node.Name.Name, "."),
					strings.Join(typesOf(node.Type.Params), ", "), strings.Join(typesOf(node.Type.Results), ", ")))
			}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				lines = append(lines, "value "+name.Name)
			}
		case *ast.TypeSpec:
			lines = append(lines, describeType(node)...)
		default:
			return true
		}
		return false
	})
	return lines
}

func describeType(spec *ast.TypeSpec) []string {
	name := "type " + spec.Name.Name
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return []string{name + " " + types.ExprString(spec.Type)}
	}
	lines := []string{name + " struct"}
	for _, field := range structure.Fields.List {
		for _, fieldName := range field.Names {
			lines = append(lines, name+" struct, "+fieldName.Name+" "+types.ExprString(field.Type))
		}
	}
	return lines
}

// typesOf leaves out the names of parameters, which are free to change.
func typesOf(fields *ast.FieldList) (all []string) {
	if fields != nil {
		for _, field := range fields.List {
			all = append(all, slices.Repeat([]string{types.ExprString(field.Type)}, max(len(field.Names), 1))...)
		}
	}
	return all
}
