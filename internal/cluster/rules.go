package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"unicode"
)

// rule says how to decide, for one kind of file, whether a change to the file is damage or was made on purpose.
type rule struct {
	// classify returns the condition of a file whose content differs from what its check file says.
	classify func(content []byte, check checkFile) comparison
	// noCopy keeps the content out of the check file.
	noCopy bool
	// ifUnusable says what is wrong with a file that is classified as unusable, and what to do about it.
	ifUnusable string
}

var (
	textRule   = rule{classify: classifyText}
	secretRule = rule{
		classify: classifySecret,
		ifUnusable: fmt.Sprintf("it holds a secret of under %d characters; put a copy of the root's there, "+
			"or make it an empty file, which its node's next start fills in as it was before", minSecretBytes),
	}
	certificateRule = rule{classify: func(_ []byte, check checkFile) comparison { return comparison{repairable, check.Copy} }}

	// rules holds the rule for each plain file at the top of a data folder, by name.
	rules = map[string]rule{
		formatFile: {
			classify: classifyFormat,
			ifUnusable: "it describes another node than FORMAT.check does; if you replaced it on purpose, remove FORMAT.check, " +
				"and otherwise make FORMAT an empty file, which the next start fills in again",
		},
		PeersFile:   {classify: classifyPeers},
		SecretFile:  secretRule,
		AddressFile: textRule,
		// The admin token is not copied into its check file, because an operator may remove the token's file to keep
		// the token off the machine.
		AdminTokenFile: {
			classify: classifyToken, noCopy: true,
			ifUnusable: "it is cut short or garbled; put your copy back, or stop the node and run: shortring init --new-admin-token",
		},
	}
)

// classifyText classifies a change to a file that people may replace. Any change that does not look like damage is
// taken as deliberate.
func classifyText(content []byte, check checkFile) comparison {
	if looksDamaged(content, check.Copy) {
		return comparison{repairable, check.Copy}
	}
	return comparison{replaced, content}
}

// classifySecret is classifyText, but calls a replacement unusable if it has no secret or one that is too short. So a
// file that no node could use never takes the place of the last good copy.
func classifySecret(content []byte, check checkFile) comparison {
	found := classifyText(content, check)
	secrets := bytes.Fields(content)
	isShort := func(secret []byte) bool { return len(secret) < minSecretBytes }
	if found.condition == replaced && (len(secrets) == 0 || slices.ContainsFunc(secrets, isShort)) {
		return comparison{condition: unusable}
	}
	return found
}

// classifyPeers is classifyText, but takes anything that is not a list of members for damage. It accepts a different
// list, since an older release writes one without replacing the check file.
func classifyPeers(content []byte, check checkFile) comparison {
	var peers []Member
	if json.Unmarshal(content, &peers) != nil {
		return comparison{repairable, check.Copy}
	}
	return classifyText(content, check)
}

// classifyFormat classifies a change to the FORMAT file, which holds the node's identity. It accepts only the changes
// that another release makes: raising the format, or filling in the cluster's id.
func classifyFormat(content []byte, check checkFile) comparison {
	var found, before Identity
	if looksDamaged(content, check.Copy) || json.Unmarshal(content, &found) != nil {
		return comparison{repairable, check.Copy}
	}
	if json.Unmarshal(check.Copy, &before) != nil || found.Format > before.Format {
		return comparison{replaced, content}
	}
	if before.Cluster == "" {
		before.Cluster = found.Cluster
	}
	if found != before {
		return comparison{condition: unusable}
	}
	return comparison{replaced, content}
}

// completeToken matches a file with a token that NewSecret made.
var completeToken = regexp.MustCompile(`^\s*sr_[A-Z2-7]{26,}\s*$`)

// classifyToken classifies a change to the admin token. The check file has only a hash of the token, so only a flipped
// bit or a lost line break can be repaired.
func classifyToken(content []byte, check checkFile) comparison {
	withLineBreak := append(slices.Clone(content), '\n')
	if check.matches(withLineBreak) {
		return comparison{repairable, withLineBreak}
	}
	if original, found := check.undoFlip(content); found {
		return comparison{repairable, original}
	}
	cutShort := len(content) < check.Size && !bytes.HasSuffix(content, []byte("\n")) && !completeToken.Match(content)
	if cutShort || slices.ContainsFunc(content, isNotText) {
		return comparison{condition: unusable}
	}
	return comparison{replaced, content}
}

// looksDamaged reports whether content differs from the original as a failing disk would make it differ.
func looksDamaged(content, original []byte) bool {
	if len(content) != len(original) {
		return isCutShort(content, original)
	}
	flippedBits := 0
	onlyGarbage := true
	for i := range content {
		if content[i] != original[i] {
			flippedBits += bits.OnesCount8(content[i] ^ original[i])
			onlyGarbage = onlyGarbage && isNotText(content[i])
		}
	}
	return flippedBits == 1 || onlyGarbage
}

// isCutShort reports whether content is the original with its end lost to damage. Dropping complete lines from the end
// is not damage as long as one line is left, since that is how a secret is retired.
func isCutShort(content, original []byte) bool {
	lost, isBeginning := bytes.CutPrefix(original, content)
	if !isBeginning {
		return false
	}
	if len(bytes.TrimSpace(content)) == 0 || len(bytes.TrimSpace(lost)) == 0 {
		return true
	}
	return !isSpace(content[len(content)-1]) && !isSpace(lost[0])
}

func isSpace(b byte) bool {
	return b <= unicode.MaxASCII && unicode.IsSpace(rune(b))
}

func isNotText(b byte) bool {
	return !isSpace(b) && (b < ' ' || b > '~')
}
