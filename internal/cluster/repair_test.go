package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"shortring/internal/format"
	"shortring/internal/testkit"
)

const certificateFile = CertificatesDir + "/authority/go.example.com.crt"

var quiet = slog.New(slog.DiscardHandler)

type scrubState struct {
	Pass string `json:"pass"`
}

// fullFolder returns a folder that has every small file.
func fullFolder(t *testing.T) *Folder {
	t.Helper()
	folder := &Folder{dir: testkit.Dir(t)}
	token := NewSecret()
	testkit.Must(t, errors.Join(
		folder.Found(),
		folder.MakeSecret(),
		folder.WriteLine(AdminTokenFile, token),
		folder.WriteLine(AddressFile, "http://127.0.0.1:8080"),
		folder.WriteJSON(PeersFile, []Member{{ID: NewID(), Address: netip.MustParseAddrPort("127.0.0.2:7946")}}),
		folder.WriteJSON("scrub", scrubState{Pass: "half"}),
		folder.WriteJSON("clock", struct{ Trusted int }{1}),
		WriteCertificateFile(folder.Path(certificateFile), []byte("-----BEGIN CERTIFICATE-----\n")),
	))
	OpenCopy(folder, quiet).Adopt(NewCatalog(folder.Identity.Node))
	return folder
}

func contentOf(t *testing.T, folder *Folder, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(folder.Path(name))
	testkit.Must(t, err)
	return content
}

// overwrite changes a file as a person or a failing disk does, without updating its check file.
func overwrite(t *testing.T, folder *Folder, name string, content []byte) {
	t.Helper()
	// It does not empty the file first, since ext4 would then wait for the disk each time.
	file, err := os.OpenFile(folder.Path(name), os.O_WRONLY|os.O_CREATE, 0o600)
	testkit.Must(t, err)
	_, err = file.Write(content)
	testkit.Must(t, errors.Join(err, file.Truncate(int64(len(content))), file.Close()))
}

// flips yields the content with each of its bits flipped in turn.
func flips(intact []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for bit := range 8 * len(intact) {
			flipped := slices.Clone(intact)
			flipped[bit/8] ^= 1 << (bit % 8)
			if !yield(fmt.Sprint("bit ", bit, " flipped"), flipped) {
				return
			}
		}
	}
}

// damages yields every flip, every truncation, and the content zeroed.
func damages(intact []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for how, flipped := range flips(intact) {
			if !yield(how, flipped) {
				return
			}
		}
		for size := range intact {
			if !yield(fmt.Sprint("cut to ", size, " bytes"), intact[:size]) {
				return
			}
		}
		yield("zeroed", make([]byte, len(intact)))
	}
}

// wantFound wants the damage to one file, and no other, to be found.
func wantFound(t *testing.T, dir, name, how string) {
	t.Helper()
	folder := &Folder{dir: dir}
	found := folder.FindDamage()
	if len(found) != 1 || found[0].Path != folder.Path(name) || found[0].Repaired {
		t.Fatalf("%s, %s: FindDamage = %+v", name, how, found)
	}
}

// someDamages returns a few kinds of damage. It is for tests that write the file back, which takes several syncs each
// time.
func someDamages(intact []byte) map[string][]byte {
	flipped := slices.Clone(intact)
	flipped[len(intact)/2] ^= 1
	return map[string][]byte{"flipped": flipped, "cut short": intact[:len(intact)/2], "emptied": nil, "zeroed": make([]byte, len(intact))}
}

// wantRepaired wants the damage to one file, and no other, to be found and then repaired.
func wantRepaired(t *testing.T, dir, name, how string) {
	t.Helper()
	wantFound(t, dir, name, how)
	folder := &Folder{dir: dir}
	repaired := folder.Repair(quiet)
	if len(repaired) != 1 || !repaired[0].Repaired {
		t.Fatalf("%s, %s: Repair = %+v", name, how, repaired)
	}
}

// only returns a folder that has just one file of another folder, with its check file, so that a pass over it is
// quick.
func only(t *testing.T, full *Folder, name string) *Folder {
	t.Helper()
	folder := &Folder{dir: testkit.Dir(t)}
	testkit.Must(t, os.MkdirAll(folder.Path(CertificatesDir+"/authority"), 0o700))
	overwrite(t, folder, name, contentOf(t, full, name))
	if check, err := os.ReadFile(full.Path(name + checkSuffix)); err == nil {
		overwrite(t, folder, name+checkSuffix, check)
	}
	return folder
}

func TestAnyDamageToAPlainFileIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	full := fullFolder(t)
	for _, name := range []string{formatFile, PeersFile, SecretFile, AddressFile, certificateFile} {
		folder, intact := only(t, full, name), contentOf(t, full, name)
		file := plainFileAt(folder.Path(name))
		if name == certificateFile {
			file.rule = certificateRule
		}
		for how, damaged := range damages(intact) {
			overwrite(t, folder, name, damaged)
			read, err := file.read()
			if err != nil || !bytes.Equal(read, intact) {
				t.Fatalf("%s, %s: read %q, %v", name, how, read, err)
			}
			wantFound(t, folder.dir, name, how)
		}
		for how, damaged := range someDamages(intact) {
			overwrite(t, folder, name, damaged)
			wantRepaired(t, folder.dir, name, how)
			if !bytes.Equal(contentOf(t, folder, name), intact) {
				t.Fatalf("%s, %s: it is not as it was", name, how)
			}
		}
	}
}

func TestAnyDamageToACheckFileIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	full := fullFolder(t)
	for _, name := range []string{SecretFile, AdminTokenFile} {
		folder, intact, check := only(t, full, name), contentOf(t, full, name), contentOf(t, full, name+checkSuffix)
		for how, damaged := range damages(check) {
			overwrite(t, folder, name+checkSuffix, damaged)
			wantFound(t, folder.dir, name+checkSuffix, how)
		}
		for how, damaged := range someDamages(check) {
			overwrite(t, folder, name+checkSuffix, damaged)
			wantRepaired(t, folder.dir, name+checkSuffix, how)
			if !bytes.Equal(contentOf(t, folder, name), intact) || !bytes.Equal(contentOf(t, folder, name+checkSuffix), check) {
				t.Fatalf("%s, %s: the two are not as they were", name, how)
			}
		}
	}
}

func TestADamagedIdentityOrSecretIsNeverUsed(t *testing.T) {
	t.Parallel()
	folder := fullFolder(t)
	for how, damaged := range damages(contentOf(t, folder, formatFile)) {
		overwrite(t, folder, formatFile, damaged)
		opened := &Folder{dir: folder.dir}
		if err := opened.readIdentity(); err != nil || opened.Identity != folder.Identity {
			t.Fatalf("%s: the identity is %+v, %v", how, opened.Identity, err)
		}
	}
	secret, err := ReadSecret(folder.Path(SecretFile))
	testkit.Must(t, err)
	for how, damaged := range damages(contentOf(t, folder, SecretFile)) {
		overwrite(t, folder, SecretFile, damaged)
		read, err := ReadSecret(folder.Path(SecretFile))
		if err != nil || !slices.EqualFunc(read.gossipKeys, secret.gossipKeys, bytes.Equal) {
			t.Fatalf("%s: another secret was read, or %v", how, err)
		}
	}
}

func TestAnyDamageToAChecksummedFileIsRefused(t *testing.T) {
	t.Parallel()
	full := fullFolder(t)
	for _, name := range []string{catalogFile, "scrub", "clock"} {
		folder := only(t, full, name)
		for how, damaged := range damages(contentOf(t, full, name)) {
			overwrite(t, folder, name, damaged)
			if err := folder.ReadJSON(name, new(json.RawMessage)); !errors.Is(err, ErrDamaged) {
				t.Fatalf("%s, %s: ReadJSON = %v", name, how, err)
			}
			if name == catalogFile && OpenCopy(folder, quiet).Current() != nil {
				t.Fatalf("%s: the catalog is used", how)
			}
			wantFound(t, folder.dir, name, how)
		}
		wantRepaired(t, folder.dir, name, "zeroed")
		testkit.Equal(t, "damage that is left", len(folder.FindDamage()), 0)
	}
}

func TestTheAdminTokenIsRepairedOrRefusedWithoutACopyOfIt(t *testing.T) {
	t.Parallel()
	folder := only(t, fullFolder(t), AdminTokenFile)
	intact := contentOf(t, folder, AdminTokenFile)
	var check checkFile
	testkit.Must(t, json.Unmarshal(contentOf(t, folder, AdminTokenFile+checkSuffix), &check))
	testkit.Equal(t, "bytes of the token in its check file", len(check.Copy), 0)

	for how, flipped := range flips(intact) {
		overwrite(t, folder, AdminTokenFile, flipped)
		wantFound(t, folder.dir, AdminTokenFile, how)
		token, err := ReadLine(folder.Path(AdminTokenFile))
		testkit.Must(t, err)
		testkit.Equal(t, how, token+"\n", string(intact))
	}
	wantRepaired(t, folder.dir, AdminTokenFile, "the last bit flipped")
	testkit.Equal(t, "the repaired file", string(contentOf(t, folder, AdminTokenFile)), string(intact))
	for size := range len(intact) - 1 {
		overwrite(t, folder, AdminTokenFile, intact[:size])
		_, err := ReadLine(folder.Path(AdminTokenFile))
		found := folder.Repair(quiet)
		if !errors.Is(err, ErrDamaged) || len(found) != 1 || found[0].Repaired || !strings.Contains(found[0].Detail, "--new-admin-token") {
			t.Fatalf("cut to %d bytes: ReadLine = %v, Repair = %+v", size, err, found)
		}
	}
}

func TestAFileThatIsReplacedByHandIsKeptAndProtected(t *testing.T) {
	t.Parallel()
	folder := fullFolder(t)
	old, fresh := string(contentOf(t, folder, SecretFile)), rand.Text()+"\n"
	indented, err := json.MarshalIndent(folder.Identity, "", "  ")
	testkit.Must(t, err)
	for _, step := range []struct{ name, content string }{
		{SecretFile, old + fresh},
		{SecretFile, fresh + old},
		{SecretFile, fresh}, // This is the start of the content before it.
		{SecretFile, rand.Text() + "\n"},
		{AdminTokenFile, NewSecret() + "\n"},
		{AdminTokenFile, NewSecret()},
		{AddressFile, "https://go.example.com\n"},
		{PeersFile, "[]\n"},
		{formatFile, string(indented)},
	} {
		overwrite(t, folder, step.name, []byte(step.content))
		testkit.Equal(t, "damage after replacing "+step.name, len(folder.Repair(quiet)), 0)
		testkit.Equal(t, step.name, string(contentOf(t, folder, step.name)), step.content)

		overwrite(t, folder, step.name, append([]byte{step.content[0] ^ 1}, step.content[1:]...))
		wantRepaired(t, folder.dir, step.name, "replaced, and then damaged")
		testkit.Equal(t, step.name, string(contentOf(t, folder, step.name)), step.content)
	}
}

func TestASecretThatIsRemovedLeavesNoCopy(t *testing.T) {
	t.Parallel()
	folder := fullFolder(t)
	testkit.Must(t, os.Remove(folder.Path(SecretFile)))
	testkit.Equal(t, "damage", len(folder.Repair(quiet)), 0)
	for _, name := range []string{SecretFile, SecretFile + checkSuffix} {
		_, err := os.Stat(folder.Path(name))
		testkit.Equal(t, name+" is gone", errors.Is(err, fs.ErrNotExist), true)
	}
}

func TestAFileInDoubtIsRefusedWithAStepThatWorks(t *testing.T) {
	t.Parallel()
	folder := fullFolder(t)
	for name, doubtful := range map[string][]byte{
		formatFile: contentOf(t, fullFolder(t), formatFile),
		SecretFile: []byte("a password\n"),
	} {
		intact := contentOf(t, folder, name)
		overwrite(t, folder, name, doubtful)
		_, err := ReadLine(folder.Path(name))
		if err == nil || !strings.Contains(err.Error(), folder.Path(name)) || !strings.Contains(err.Error(), "an empty file") {
			t.Errorf("comparison %s = %v", name, err)
		}
		folder.Repair(quiet)
		testkit.Equal(t, name+" after Repair", string(contentOf(t, folder, name)), string(doubtful))

		overwrite(t, folder, name, nil)
		wantRepaired(t, folder.dir, name, "emptied")
		testkit.Equal(t, name+" after the step", string(contentOf(t, folder, name)), string(intact))
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	folder := fullFolder(t)
	// The number differs from the latest in more than one bit, or the change would be taken for damage.
	latest, newer := fmt.Appendf(nil, `"format":%d`, format.Latest), []byte(`"format":17`)
	overwrite(t, folder, formatFile, bytes.Replace(contentOf(t, folder, formatFile), latest, newer, 1))
	if _, err := OpenFolder(folder.dir); !errors.Is(err, format.ErrTooNew) || !strings.Contains(err.Error(), "has format 17") {
		t.Errorf("OpenFolder = %v", err)
	}
}

// The two addresses differ in one bit, so an old check file would turn the new one back.
func TestAWriteThatIsCutShortIsNoDamage(t *testing.T) {
	t.Parallel()
	const before, after = "http://127.0.0.1:8080", "http://127.0.0.1:8081"
	for blocked, want := range map[string]string{AddressFile: before, AddressFile + checkSuffix: after} {
		folder := fullFolder(t)
		obstacle := folder.Path("." + blocked + ".new")
		testkit.Must(t, os.Mkdir(obstacle, 0o700))
		testkit.Equal(t, "the write fails", folder.WriteLine(AddressFile, after) != nil, true)
		testkit.Must(t, os.Remove(obstacle))

		testkit.Equal(t, "damage", len(folder.Repair(quiet)), 0)
		address, err := ReadLine(folder.Path(AddressFile))
		testkit.Must(t, err)
		testkit.Equal(t, "the address", address, want)
	}
}
