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

// rule tells damage to one kind of plain file from a change that was made on purpose.
type rule struct {
	// judge is asked about content that differs from what the check file says.
	judge func(content []byte, check checkFile) reading
	// noCopy keeps the content out of the check file.
	noCopy bool
	// ifUnusable says what is wrong with a file that is judged unusable, and what to do.
	ifUnusable string
}

var (
	textRule   = rule{judge: judgeText}
	secretRule = rule{
		judge: judgeSecret,
		ifUnusable: fmt.Sprintf("it holds a secret of under %d characters; put a copy of the root's there, "+
			"or make it an empty file, which its node's next start fills in as it was before", minSecretBytes),
	}
	certificateRule = rule{judge: func(_ []byte, check checkFile) reading { return reading{mendable, check.Copy} }}

	// rules names the plain files at the top of a data folder.
	rules = map[string]rule{
		formatFile: {
			judge: judgeFormat,
			ifUnusable: "it describes another node than FORMAT.check does; if you replaced it on purpose, remove FORMAT.check, " +
				"and otherwise make FORMAT an empty file, which the next start fills in again",
		},
		PeersFile:   {judge: judgePeers},
		SecretFile:  secretRule,
		AddressFile: textRule,
		// An operator may remove this file to keep the token off the machine, so no copy may stay behind.
		AdminTokenFile: {
			judge: judgeToken, noCopy: true,
			ifUnusable: "it is cut short or garbled; put your copy back, or stop the node and run: shortring init --new-admin-token",
		},
	}
)

// judgeText is for a file that people may replace. Any change that does not look like damage is taken as deliberate.
func judgeText(content []byte, check checkFile) reading {
	if looksDamaged(content, check.Copy) {
		return reading{mendable, check.Copy}
	}
	return reading{replaced, content}
}

// judgeSecret does not let a file that no node could use take the place of the last good copy.
func judgeSecret(content []byte, check checkFile) reading {
	found := judgeText(content, check)
	secrets := bytes.Fields(content)
	isShort := func(secret []byte) bool { return len(secret) < minSecretBytes }
	if found.condition == replaced && (len(secrets) == 0 || slices.ContainsFunc(secrets, isShort)) {
		return reading{condition: unusable}
	}
	return found
}

// judgePeers accepts another list, since an older release writes one without renewing the check file.
func judgePeers(content []byte, check checkFile) reading {
	var peers []Member
	if json.Unmarshal(content, &peers) != nil {
		return reading{mendable, check.Copy}
	}
	return judgeText(content, check)
}

// judgeFormat accepts only the changes that another release makes: it raises the format, or fills in the cluster.
func judgeFormat(content []byte, check checkFile) reading {
	var found, before Identity
	if looksDamaged(content, check.Copy) || json.Unmarshal(content, &found) != nil {
		return reading{mendable, check.Copy}
	}
	if json.Unmarshal(check.Copy, &before) != nil || found.Format > before.Format {
		return reading{replaced, content}
	}
	if before.Cluster == "" {
		before.Cluster = found.Cluster
	}
	if found != before {
		return reading{condition: unusable}
	}
	return reading{replaced, content}
}

// wholeToken matches a file with a token that NewSecret made.
var wholeToken = regexp.MustCompile(`^\s*sr_[A-Z2-7]{26,}\s*$`)

// judgeToken has only a hash to go by, so it can mend only a flipped bit or a lost line break.
func judgeToken(content []byte, check checkFile) reading {
	withLineBreak := append(slices.Clone(content), '\n')
	if check.matches(withLineBreak) {
		return reading{mendable, withLineBreak}
	}
	if original, found := check.undoFlip(content); found {
		return reading{mendable, original}
	}
	cutShort := len(content) < check.Size && !bytes.HasSuffix(content, []byte("\n")) && !wholeToken.Match(content)
	if cutShort || slices.ContainsFunc(content, isNotText) {
		return reading{condition: unusable}
	}
	return reading{replaced, content}
}

// looksDamaged reports whether content differs from the original as a failing disk would make it differ.
func looksDamaged(content, original []byte) bool {
	if len(content) != len(original) {
		return isCutShort(content, original)
	}
	flippedBits, onlyGarbage := 0, true
	for i := range content {
		if content[i] != original[i] {
			flippedBits += bits.OnesCount8(content[i] ^ original[i])
			onlyGarbage = onlyGarbage && isNotText(content[i])
		}
	}
	return flippedBits == 1 || onlyGarbage
}

// isCutShort reports whether content is only a beginning of the original. To drop whole lines
// from the end is not damage while one is left, since that is how a secret is retired.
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
