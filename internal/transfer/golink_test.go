package transfer

import (
	"fmt"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

func golinkRow(short, long string) string {
	return withURLs(fmt.Sprintf(`{"Short":%q,"Long":%q,"LastEdit":"2025-01-01T00:00:00Z"}`+"\n", short, long))
}

func TestGolinkTemplates(t *testing.T) {
	t.Parallel()
	for long, want := range map[string]string{
		"~a/{{.Path}}/b":                              "a/{path}/b template",
		"~?q={{ QueryEscape .Path }}":                 "?q={path} template",
		"~a/{{.Path | PathEscape}}":                   "a/{path} template",
		"~a{{with .Path}}/{{.}}{{end}}":               "a +path",
		"~{{if .Path}}issue/{{.Path}}{{end}}":         "issue/{path} template bare=/",
		"~a{{with .Path}}#{{urlquery .}}{{end}}":      "a#{path} template bare=/a",
		"~{{if .Path}}a/{{.Path}}{{else}}home{{end}}": "a/{path} template bare=/home",
	} {
		testkit.Equal(t, long, behaviorOf(mustImport(t, golinkRow("k", long), Options{})), "k "+want+" +query")
	}
	for long, want := range map[string]string{
		"~{{.User}}": ".User", `~{{.Now.Format "2006"}}`: ".Now.Format", "~{{ToLower .Path}}": "ToLower", "~{{.}}": "{{.}}",
		`~{{if Match "a" .Path}}a{{end}}`: "Match", "~{{.Path": "cannot be read", "~{1}/{{.Path}}": "braces",
		"{{if .Path}}~{{.Path}}{{else}}/home{{end}}": "outside golink", "http://{{.Path}}.example.com/": "choose the host",
		"/other/{{.Path}}": "outside golink", "http://go/other/{{.Path}}": "outside golink", `{{define "a"}}b{{end}}`: "outside golink",
	} {
		if reason := mustImport(t, golinkRow("k", long), Options{})[0].Reason; !strings.Contains(reason, want) {
			t.Errorf("%s: the reason %q lacks %q", long, reason, want)
		}
	}
}

func TestAGolinkThatLeadsToATemplateIsRejected(t *testing.T) {
	t.Parallel()
	outcomes := mustImport(t, golinkRow("a", "/b/1")+golinkRow("b", "~x/{{.Path}}"), Options{})
	testkit.Equal(t, "links", behaviorOf(outcomes), "rejected\nb x/{path} template +query")
}

func TestOnlyOurOwnFilesGiveATeam(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"key,domain,long_url,state,owner_name,team\nk,,~a,active,writer,Sales\n": "Sales",
		"key,url,team\nk,~a,Sales\n": "",
	} {
		testkit.Equal(t, file, mustImport(t, withURLs(file), Options{})[0].Link.Team, want)
	}
}
