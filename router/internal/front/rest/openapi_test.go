package rest_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/service/auditlog"
)

// describedSchema is the schema of a body, a field or a parameter, with the description that a reader is shown for it.
type describedSchema struct {
	*openapi3.Schema
	description string
}

// schemas returns the schemas of all bodies, fields and parameters, by names such as "Link", "Link.state" and
// "listLinks?sort". A field that only refers to another schema is left out, because that schema is listed itself.
func (c contract) schemas() map[string]describedSchema {
	all := map[string]describedSchema{}
	var add func(name string, schema *openapi3.SchemaRef)
	add = func(name string, schema *openapi3.SchemaRef) {
		if schema == nil || schema.Ref != "" {
			return
		}
		all[name] = describedSchema{schema.Value, schema.Value.Description}
		for field, inner := range schema.Value.Properties {
			add(name+"."+field, inner)
		}
	}
	for name, schema := range c.Components.Schemas {
		add(name, schema)
	}
	for _, item := range c.Paths.Map() {
		for _, operation := range item.Operations() {
			for _, one := range slices.Concat(item.Parameters, operation.Parameters) {
				all[operation.OperationID+"?"+one.Value.Name] = describedSchema{one.Value.Schema.Value, one.Value.Description}
			}
		}
	}
	return all
}

func TestDocumentDescribesEveryOperationAndField(t *testing.T) {
	t.Parallel()
	document := start(t).contract
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			hasKnownTag := len(operation.Tags) == 1 && document.Tags.Get(operation.Tags[0]) != nil
			if !hasKnownTag || operation.OperationID == "" || operation.Description == "" {
				t.Errorf("%s %s needs a tag from the document's list, an operationId and a description", method, path)
			}
		}
	}
	for name, schema := range document.schemas() {
		if schema.description == "" {
			t.Errorf("%s has no description", name)
		}
	}
}

// Other tests check each reply against the document, but they notice a request's field only if they send it.
func TestDocumentHasEveryFieldOfARequest(t *testing.T) {
	t.Parallel()
	schemas := start(t).contract.Components.Schemas
	for name, request := range map[string]reflect.Type{
		"NewLink": reflect.TypeFor[api.NewLink](), "LinkEdit": reflect.TypeFor[api.LinkEdit](),
		"LinkData": reflect.TypeFor[api.LinkData](), "Import": reflect.TypeFor[api.Import[api.LinkData]](),
		"NewDomain": reflect.TypeFor[api.NewDomain](), "DomainEdit": reflect.TypeFor[api.DomainFields](),
		"LimitFields": reflect.TypeFor[api.LimitFields](), "TagRename": reflect.TypeFor[api.TagRename](),
	} {
		var fields []string
		for _, field := range reflect.VisibleFields(request) {
			member, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if member != "" && member != "-" {
				fields = append(fields, member)
			}
		}
		sameSet(t, "the fields of "+name, slices.Collect(maps.Keys(schemas[name].Value.Properties)), fields)
	}
}

// constantsBeside returns the values of the string constants that a source file declares in the same block as the named
// constant. A test that uses it notices a constant that is added to the block.
func constantsBeside(t *testing.T, file, name string) []string {
	t.Helper()
	parsed, err := parser.ParseFile(token.NewFileSet(), testkit.RepoFile(file), nil, 0)
	testkit.Must(t, err)
	for _, declaration := range parsed.Decls {
		var (
			values []string
			found  bool
		)
		ast.Inspect(declaration, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				return false
			case *ast.ValueSpec:
				found = found || node.Names[0].Name == name
			case *ast.BasicLit:
				values = append(values, strings.Trim(node.Value, `"`))
			}
			return true
		})
		if found {
			return values
		}
	}
	t.Fatalf("%s has no constant %s", file, name)
	return nil
}

// allowedBy returns the values that a refusal such as "sort must be created or clicks" allows.
func allowedBy(problem *api.Problem) []string {
	_, listed, _ := strings.Cut(problem.Detail, "must be ")
	words := regexp.MustCompile(`[\w-]+`).FindAllString(strings.TrimPrefix(listed, "one of"), -1)
	return slices.DeleteFunc(words, func(word string) bool { return word == "or" })
}

// Each enum is compared with the constants that the code has for it, or with the values that the router names when it
// refuses another value.
func TestEveryEnumHasTheValuesOfTheCode(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(aliased("there"))
	allowed := func(request, body string) []string {
		return allowedBy(decode[*api.Problem](admin.call(request, body), http.StatusBadRequest))
	}
	allowedInRow := func(field string) []string {
		body := fmt.Sprintf(`{"links": [{"long_url": "example.com", %q: "other"}]}`, field)
		return allowedBy(decode[api.ImportResults](admin.call("POST /links/bulk-import", body), http.StatusOK).Results[0].Error)
	}
	without := func(values []string, value string) []string {
		return slices.DeleteFunc(slices.Clone(values), func(one string) bool { return one == value })
	}
	var roles, terms []string
	for _, role := range access.Roles {
		roles = append(roles, string(role))
	}
	for _, term := range (wire.Status{}).Terms() {
		terms = append(terms, term.Name)
	}
	const clusterTypes = "internal/api/cluster.go"
	states := constantsBeside(t, "internal/link/record.go", "Active")
	codes := allowed("POST /links", `{"url": "example.com", "redirect_code": 200}`)

	// Each key lists the places in the document that must have these values.
	want := map[string][]string{
		"Link.state":                     without(without(states, "erased"), "pointer"),
		"LinkData.state":                 without(states, "pointer"),
		"LinkData.state_before_delete":   allowedInRow("state_before_delete"),
		"LinkData.state_before_takedown": allowedInRow("state_before_takedown"),
		"Location.state":                 slices.Concat(states, constantsBeside(t, clusterTypes, "KeyAbsent")),
		"Location.tier":                  constantsBeside(t, clusterTypes, "TreeTier"),
		"Replica.role":                   constantsBeside(t, clusterTypes, "RoleLeader"),
		"Prefix.state":                   constantsBeside(t, "internal/cluster/prefixes.go", "Joining"),
		"Fill.term":                      terms,
		"ImportResult.outcome":           constantsBeside(t, "internal/api/transfer.go", "ImportCreated"),
		"BlockMode.mode Blocks.mode":     constantsBeside(t, "internal/api/abuse.go", "BlocklistMode"),
		"Session.method":                 constantsBeside(t, "internal/api/accounts.go", "TokenSignIn"),
		"Limit.by LimitFields.by":        constantsBeside(t, "router/internal/policy/limits/rules.go", "ByToken"),
		"Limit.route LimitFields.route":  limits.RouteNames(),
		"Scope":                          constantsBeside(t, "internal/access/scopes.go", "ReadScope"),
		"Member.role":                    constantsBeside(t, "internal/access/team.go", "Manager"),
		"Role":                           roles,
		"listLinks?sort":                 allowed("GET /links?sort=other", ""),
		"getLinkQR?format":               allowed("GET /links/there/qr?format=other", ""),

		"AuditEntry.kind listAudit?kind":     auditlog.Kinds,
		"AuditEntry.action listAudit?action": auditlog.Actions,

		"listLinks?state":                       allowed("GET /links?state=other", ""),
		"getStats?state":                        without(allowed("GET /links?state=other", ""), "deleted"),
		"getStats?group_by Stats.group_by":      api.Groupings,
		"getStats?compare getLinkStats?compare": {api.ComparePrevious},

		"getStats?format getLinkStats?format listTags?format":    allowed("GET /stats?format=other", ""),
		"getStats?interval getLinkStats?interval Stats.interval": allowed("GET /stats?interval=other", ""),

		"NewLink.analytics LinkEdit.analytics Link.analytics LinkData.analytics": allowedInRow("analytics"),
		"NewLink.redirect_code LinkEdit.redirect_code LinkData.redirect_code":    codes,
		// A reply leaves out the default code.
		"Link.redirect_code": without(codes, strconv.Itoa(http.StatusFound)),
	}
	unchecked := admin.contract.schemas()
	for places, values := range want {
		for place := range strings.FieldsSeq(places) {
			var documented []string
			for _, value := range unchecked[place].Enum {
				if value != nil {
					documented = append(documented, fmt.Sprint(value))
				}
			}
			sameSet(t, place, documented, values)
			delete(unchecked, place)
		}
	}
	for place, schema := range unchecked {
		if schema.Enum != nil {
			t.Errorf("the enum of %s is compared with nothing; add it to this test", place)
		}
	}
}
