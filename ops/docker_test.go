package ops

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

func TestTheComposeServiceShortensALink(t *testing.T) {
	t.Parallel()
	var compose struct {
		Services map[string]struct {
			Environment    map[string]string
			Ports, Volumes []string
		}
	}
	testkit.Must(t, yaml.Unmarshal([]byte(readFile(t, "docker/compose.yaml")), &compose))
	service, h := compose.Services["shortring"], newHost(t)
	for name, value := range service.Environment {
		h.env = append(h.env, name+"="+regexp.MustCompile(`\$\{\w+:-(.*)\}`).ReplaceAllString(value, "$1"))
	}
	var args []string
	testkit.Must(t, json.Unmarshal([]byte(captures(`(?m)^CMD (.*)`, readFile(t, "docker/Dockerfile"))[0]), &args))

	checkFoundsNothing(t, h.command(testkit.Binary(t), args...))
	output(t, h.command(testkit.Binary(t), "init"))
	proctest.StartGroup(t, h.command(testkit.Binary(t), args...))
	h.awaitOK(service.Ports[0][strings.LastIndex(service.Ports[0], ":")+1:] + "/readyz")
	checkShortens(t, h.command(testkit.Binary(t), "link", "add"))

	_, volume, _ := strings.Cut(service.Volumes[0], ":")
	testkit.Equal(t, "what is written", strings.Join(glob(t, h.root+"/*"), " "), h.own(volume))
}

func TestTheImagesBuilderGetsEveryPackage(t *testing.T) {
	t.Parallel()
	sent := captures(`(?m)^!(.*)`, readFile(t, "../.dockerignore"))
	for _, name := range sent {
		_, err := os.Stat(filepath.Join("..", name))
		testkit.Must(t, err)
	}
	packages := output(t, exec.Command(testkit.Program(t, "go"), "list", "-deps", "shortring/cmd/shortring"))
	for _, folder := range captures(`(?m)^shortring/(\w+)`, packages) {
		testkit.Equal(t, ".dockerignore lets in "+folder, slices.Contains(sent, folder), true)
	}
}
