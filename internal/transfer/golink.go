package transfer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template/parse"

	"shortring/internal/link"
)

// adaptGolink makes a link forward the query, and either forward the path or place it as its template did. It also puts
// the key in lower case, because a key in lower case matches visits in any case.
func adaptGolink(_ *converter, o *Outcome, r *row) {
	r.cells[keyField] = strings.ToLower(r.cells[keyField])
	o.Link.ForwardPath = true
	o.Link.ForwardQuery = true
	if !strings.Contains(o.Link.LongURL, "{{") {
		return
	}
	withPath, bare, err := translateGolink(o.Link.LongURL)
	if err != nil {
		o.reject("the URL is a golink template that " + err.Error())
		return
	}
	if withPath == bare+"/"+link.PathPlaceholder && !strings.ContainsAny(bare, "?#") {
		// The template only spells out what forward_path does.
		o.Link.LongURL = bare
		return
	}
	o.Link.LongURL = withPath
	o.Link.ForwardPath = false
	o.Link.Template = true
	if withoutPath(withPath) != bare {
		o.Link.BareURL = bare
	}
}

// translateGolink returns a golink template as a template of ours, and the URL to which golink sends a visit that has
// no path.
func translateGolink(source string) (withPath, bare string, err error) {
	if len(source) > link.MaxURLBytes {
		return "", "", fmt.Errorf("is over the limit of %d bytes", link.MaxURLBytes)
	}
	tree := parse.New("URL")
	tree.Mode = parse.SkipFuncCheck
	trees := map[string]*parse.Tree{}
	if _, err := tree.Parse(source, "", "", trees); err != nil {
		return "", "", fmt.Errorf("cannot be read: %w", err)
	}
	withPath, err = golinkVisit{path: link.PathPlaceholder}.expand(tree.Root)
	if err != nil {
		return "", "", err
	}
	bare, err = golinkVisit{}.expand(tree.Root)
	if err != nil {
		return "", "", err
	}
	if !isOutsideGolink(withPath) || !isOutsideGolink(bare) {
		return "", "", errors.New("does not lead to an http or https URL outside golink")
	}
	if err := link.CheckTemplate(withPath); err != nil {
		return "", "", err
	}
	return withPath, bare, nil
}

func isOutsideGolink(url string) bool {
	return link.Web(url) && link.HostOf(url) != "go"
}

func withoutPath(template string) string {
	return strings.ReplaceAll(template, link.PathPlaceholder, "")
}

// golinkVisit runs the simple actions of a golink template, which is in the syntax of text/template.
type golinkVisit struct {
	// path is what .Path gives.
	path string
	// dotIsPath is true inside {{with .Path}}.
	dotIsPath bool
}

func (v golinkVisit) expand(list *parse.ListNode) (string, error) {
	if list == nil {
		return "", nil
	}
	var all strings.Builder
	for _, node := range list.Nodes {
		text, err := v.expandNode(node)
		if err != nil {
			return "", err
		}
		all.WriteString(text)
	}
	return all.String(), nil
}

func (v golinkVisit) expandNode(node parse.Node) (string, error) {
	switch node := node.(type) {
	case *parse.TextNode:
		if link.HasPlaceholder(string(node.Text)) {
			return "", errors.New("has text in braces that would be a placeholder here")
		}
		return string(node.Text), nil
	case *parse.ActionNode:
		if v.givesPath(node.Pipe) {
			return v.path, nil
		}
	case *parse.IfNode:
		return v.expandBranch(&node.BranchNode, v)
	case *parse.WithNode:
		return v.expandBranch(&node.BranchNode, golinkVisit{path: v.path, dotIsPath: true})
	}
	return "", unknownAction(node)
}

// expandBranch expands an "if" or a "with" whose condition is the path. inner expands the branch for a visit with one.
func (v golinkVisit) expandBranch(branch *parse.BranchNode, inner golinkVisit) (string, error) {
	switch {
	case !v.givesPath(branch.Pipe):
		return "", unknownAction(branch.Pipe)
	case v.path == "":
		return v.expand(branch.ElseList)
	}
	return inner.expand(branch.List)
}

// givesPath reports whether a pipeline gives the path, either as it is or escaped once. Which escape it names does not
// matter, because a placeholder is always escaped for its place.
func (v golinkVisit) givesPath(pipe *parse.PipeNode) bool {
	path := ".Path"
	if v.dotIsPath {
		path = "."
	}
	return slices.Contains([]string{
		path, "PathEscape " + path, "QueryEscape " + path, "urlquery " + path,
		path + " | PathEscape", path + " | QueryEscape", path + " | urlquery",
	}, pipe.String())
}

func unknownAction(node parse.Node) error {
	return fmt.Errorf("uses %.60q, and only .Path, PathEscape and QueryEscape have an equivalent here", node.String())
}
