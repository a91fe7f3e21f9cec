package reply

import (
	"bytes"
	"fmt"
	"html/template"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
)

const maxTemplateBytes = 1 << 20

var (
	templateNames = []string{"not-found.html", "expired.html", "blocked.html", "password.html", "preview.html", "open.html", "other.html"}
	// formFields are those without which a visitor could not get past a page.
	formFields = map[string]string{"password": "password", "open": ConfirmField}
)

// templates are an operator's own, by the names of their files.
type templates map[string]*template.Template

// readTemplates gives each page a set of its own, so that all can define the same blocks for a shared file.
func readTemplates(dir string, logger *slog.Logger) (templates, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	shared, own := template.New(""), templates{}
	for _, entry := range entries { // sorted, so the shared files come first
		name, set := entry.Name(), shared
		switch {
		case strings.HasPrefix(name, "."):
			continue
		case strings.HasPrefix(name, "_") && strings.HasSuffix(name, ".html"):
		case slices.Contains(templateNames, name):
			set = template.Must(shared.Clone()) // fails only once it has been executed
		default:
			logger.Warn("a file under --templates is not used", "file", name, "known", strings.Join(templateNames, " "))
			continue
		}
		source, err := readTemplate(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if own[name], err = set.New(name).Parse(source); err != nil {
			return nil, err
		}
		if strings.Contains(strings.ToLower(source), "<script") {
			logger.Warn("a file under --templates has a script, which browsers are told not to run", "file", name)
		}
	}
	return own, nil
}

func readTemplate(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // only read
	content, err := io.ReadAll(io.LimitReader(file, maxTemplateBytes+1))
	if err != nil {
		return "", err
	}
	if len(content) > maxTemplateBytes {
		return "", fmt.Errorf("%s is over the limit of %d MiB", filepath.Base(path), maxTemplateBytes>>20)
	}
	for i, line := range bytes.Split(content, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return "", fmt.Errorf("%s:%d: the text is not UTF-8; save the file as that", filepath.Base(path), i+1)
		}
	}
	return strings.TrimPrefix(string(content), "\ufeff"), nil
}

// layoutOf lets other.html stand in only for the pages that are a title and a text.
func (t templates) layoutOf(kind string) layout {
	own := t[kind+".html"]
	if own == nil && kind != "preview" && formFields[kind] == "" {
		own = t["other.html"]
	}
	if own == nil {
		return builtIn
	}
	return layout{template: own, policy: ownPolicy}
}

// build refuses a page that would be of no use to a visitor.
func (t templates) build(shown page) (built, error) {
	chosen := t.layoutOf(shown.Kind)
	ready, err := chosen.build(shown)
	switch field := formFields[shown.Kind]; {
	case err != nil:
	case len(bytes.TrimSpace(ready.html)) == 0:
		err = fmt.Errorf("%s gives an empty page for %q", chosen.template.Name(), shown.Kind)
	case field != "" && !posts(ready.html, field):
		err = fmt.Errorf(`%s needs a <form method="post">, with no action or enctype, that holds a field with name=%q`, chosen.template.Name(), field)
	}
	return ready, err
}

// posts reports whether a page has a form that sends a field back to the link, as the router reads it.
func posts(content []byte, field string) bool {
	document, err := html.Parse(bytes.NewReader(content))
	if err != nil {
		return false
	}
	for form := range document.Descendants() {
		encoding := attribute(form, "enctype")
		if form.Data != "form" || !strings.EqualFold(attribute(form, "method"), "post") || attribute(form, "action") != "" ||
			encoding != "" && !strings.EqualFold(encoding, "application/x-www-form-urlencoded") {
			continue
		}
		for control := range form.Descendants() {
			if (control.Data == "input" || control.Data == "button") && attribute(control, "name") == field {
				return true
			}
		}
	}
	return false
}

func attribute(node *html.Node, name string) string {
	for _, one := range node.Attr {
		if one.Key == name {
			return one.Val
		}
	}
	return ""
}
