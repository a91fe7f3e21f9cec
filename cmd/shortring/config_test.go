package main

import (
	"bytes"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestFlagBeatsVariableBeatsConfigFile(t *testing.T) {
	t.Parallel()
	node := newProcess(t, "serve", "--data", "by-flag")
	writeFile(t, node.Path("config.yaml"), "\ufeff# as an editor saved it\r\n\r\ndata: by-file\r\nlog-format: text\r\nBase_URL: https://go.example.com\r\n"+
		"--allow-schemes: [mailto, tel]\r\nSHORTRING_PUBLIC: yes\r\ncapacity: 1000\r\nzone:\r\nonly: api # a router's, so not for serve\r\n")
	node.Env = append(node.Env, "SHORTRING_CONFIG=config.yaml", "SHORTRING_LOG_FORMAT=json", "SHORTRING_DATA=by-variable")
	node.Start()
	testkit.Equal(t, "the data folder", filepath.Dir(node.AdminTokenFile), "by-flag")
	testkit.Equal(t, "the log's first character", node.Logs()[:1], "{")
	made, err := node.Client().CreateLink(t.Context(), api.NewLink{LongURL: "tel:+15550100", CustomAlias: "call"}, "")
	testkit.Must(t, err)
	testkit.Equal(t, "the short link", made.ShortURL, "https://go.example.com/call")
	anonymous, err := http.Post(node.URL+"/api/v1/links", "application/json", strings.NewReader(`{"long_url": "https://example.com/"}`))
	testkit.Must(t, err)
	defer anonymous.Body.Close()
	testkit.Equal(t, "a create without a token", anonymous.StatusCode, http.StatusCreated)
}

func TestBadConfigFileIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	file := filepath.Join(testkit.Dir(t), "config.yaml")
	for content, words := range map[string]string{
		"\nlisen: 127.0.0.1:0":         "line 2: no daemon has a flag --lisen",
		"new-admin-token: true":        "no daemon has a flag --new-admin-token",
		"zone: a\nZone: b":             "line 2: zone is set twice",
		"listen = 127.0.0.1:0":         `line 1: a setting is written as "name: value"`,
		"listen:\n  port: 80":          "line 1: listen takes a value or a list",
		"cache-size: lots":             "--cache-size",
		"zone: [a":                     "yaml",
		strings.Repeat("# x\n", 1<<19): "over the limit of 1 MiB",
		// These two files are valid, so the daemon gets as far as its next check.
		"":               "--cluster-listen is needed",
		"---\n# empty\n": "--cluster-listen is needed",
	} {
		writeFile(t, file, content)
		var stderr bytes.Buffer
		if code := run(t.Context(), []string{"router", "--config", file}, &stderr, &stderr); code != exitUsage || !strings.Contains(stderr.String(), words) {
			t.Errorf("%.40q ended with %d and %q, which lacks %q", content, code, stderr.String(), words)
		}
	}
}
