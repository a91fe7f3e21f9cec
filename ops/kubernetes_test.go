package ops

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

type named struct{ Name string }

// object has those fields of a manifest that decide what a pod runs.
type object struct {
	Kind     string
	Metadata named
	Data     map[string]string
	Spec     struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		Template    struct {
			Spec struct {
				Containers []container
				Volumes    []volume
			}
		}
		Claims []struct{ Metadata named } `yaml:"volumeClaimTemplates"`
	}
}

type container struct {
	Args    []string
	EnvFrom []struct {
		ConfigMap named `yaml:"configMapRef"`
	} `yaml:"envFrom"`
	Env []struct {
		Name string
		From struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			Secret struct{ Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Mounts    []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

type volume struct {
	Name   string
	Secret struct{ Items []struct{ Key, Path string } }
	Claim  struct {
		Name string `yaml:"claimName"`
	} `yaml:"persistentVolumeClaim"`
}

// kubernetes runs the pods of the manifests as plain processes.
type kubernetes struct {
	t       *testing.T
	objects []object
	secrets map[string]string
	// addresses stands in for DNS.
	addresses map[string]string
}

func TestTheKubernetesPodsFormACluster(t *testing.T) {
	t.Parallel()
	k := &kubernetes{t: t, addresses: map[string]string{}, secrets: map[string]string{"cluster-secret": rand.Text(), "admin-token": rand.Text()}}
	for _, name := range append(glob(t, "kubernetes/cluster/*"), "kubernetes/found.yaml") {
		for document := range strings.SplitSeq(readFile(t, name), "\n---\n") {
			var o object
			testkit.Must(t, yaml.Unmarshal([]byte(document), &o))
			k.objects = append(k.objects, o)
		}
	}

	job, founder := k.find("Job", "shortring-found"), newHost(t)
	output(t, k.command(job, founder))
	founded := k.find("PersistentVolumeClaim", job.Spec.Template.Spec.Volumes[0].Claim.Name).Metadata.Name

	pods := map[*host]object{}
	var router *host
	for _, o := range k.objects {
		for i := range o.Spec.Replicas {
			h, name := newHost(t), fmt.Sprint(o.Metadata.Name, "-", i)
			pods[h] = o
			if o.Kind == "Deployment" {
				router = h
				continue
			}
			testkit.Equal(t, name+" has --no-init", slices.Contains(o.container().Args, "--no-init"), true)
			k.addresses[name+"."+k.find("Service", o.Spec.ServiceName).Metadata.Name] = h.ip
			if o.Spec.Claims[0].Metadata.Name+"-"+name == founded {
				h.root = founder.root
			}
		}
	}
	for h, o := range pods {
		proctest.StartGroup(t, k.command(o, h))
	}
	for h, o := range pods {
		h.awaitOK(o.container().target(o.container().Liveness))
		h.awaitOK(o.container().target(o.container().Readiness))
	}

	operator := &host{t: t, root: t.TempDir(), env: []string{"SHORTRING_SERVER=http://" + router.ip + ":8080", "SHORTRING_TOKEN=" + k.secrets["admin-token"]}}
	for _, line := range captures(`(?m)^shortring ((?:replica|prefix) add .*)`, manual(t, "install")) {
		output(t, operator.command(testkit.Binary(t), strings.Fields(k.resolve(line))...))
	}
	client := api.NewClient("http://"+router.ip+":8080", k.secrets["admin-token"])
	defer client.Close()
	prefixes, err := client.Prefixes(t.Context())
	testkit.Must(t, err)
	replicas := 0
	for _, prefix := range prefixes.Items {
		replicas += len(prefix.Nodes)
	}
	testkit.Equal(t, "the pods that hold a prefix", replicas, len(k.addresses))
	checkShortens(t, operator.command(testkit.Binary(t), "link", "add"))
	checkShortens(t, operator.command(testkit.Binary(t), "link", "add", "--alias", "b-side"))
}

func TestTheManualMakesOnePrefixsManifestFromAnothers(t *testing.T) {
	t.Parallel()
	testkit.Program(t, "sed")
	recipe := captures(`(?m)^(sed .*) \| kubectl`, manual(t, "install"))[0]
	made := output(t, command(t, "..", "sh", "-c", strings.Replace(recipe, `\1c`, `\1b`, 1)))
	testkit.Equal(t, "prefix-b.yaml", readFile(t, "kubernetes/cluster/prefix-b.yaml"), made+"\n")
}

func (k *kubernetes) find(kind, name string) object {
	i := slices.IndexFunc(k.objects, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		k.t.Fatalf("the manifests have no %s %s", kind, name)
	}
	return k.objects[i]
}

var namedAddress = regexp.MustCompile(`[a-z][\w.-]*:\d+`)

func (k *kubernetes) resolve(text string) string {
	return namedAddress.ReplaceAllStringFunc(text, func(address string) string {
		name, port, _ := strings.Cut(address, ":")
		if k.addresses[name] == "" {
			k.t.Fatalf("no pod has the name %s", name)
		}
		return k.addresses[name] + ":" + port
	})
}

// command puts a pod's secrets and variables on a host, and returns the pod's command.
func (k *kubernetes) command(o object, h *host) *exec.Cmd {
	c := o.container()
	for _, mount := range c.Mounts {
		for _, volume := range o.Spec.Template.Spec.Volumes {
			for _, item := range volume.Secret.Items {
				if volume.Name == mount.Name {
					h.write(mount.Path+"/"+item.Path, k.secrets[item.Key])
				}
			}
		}
	}
	for _, source := range c.EnvFrom {
		for name, value := range k.find("ConfigMap", source.ConfigMap.Name).Data {
			h.env = append(h.env, name+"="+k.resolve(value))
		}
	}
	fields := map[string]string{"status.podIP": h.ip}
	for _, variable := range c.Env {
		value := cmp.Or(fields[variable.From.Field.Path], k.secrets[variable.From.Secret.Key])
		testkit.Equal(k.t, variable.Name+" has a value", value != "", true)
		h.env = append(h.env, variable.Name+"="+value)
	}
	return h.command(testkit.Binary(k.t), c.Args...)
}

func (o object) container() container {
	return o.Spec.Template.Spec.Containers[0]
}

// target returns the port and the path that a probe requests.
func (c container) target(p probe) string {
	numbers := map[string]int{}
	for _, port := range c.Ports {
		numbers[port.Name] = port.Number
	}
	return fmt.Sprint(numbers[p.Get.Port], p.Get.Path)
}
