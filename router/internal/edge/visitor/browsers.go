package visitor

import "strings"

// browserMarks lists the browsers that stats name, each with the marks of its user agents in lower case. The order
// matters: most browsers also name Chrome, and Chrome also names Safari.
var browserMarks = []struct {
	name  string
	marks []string
}{
	{"Huawei Browser", []string{"huaweibrowser"}},
	{"Yandex Browser", []string{"yabrowser"}},
	{"Nintendo Browser", []string{"nintendobrowser"}},
	{"Falkon", []string{"falkon"}},
	{"Amazon Silk", []string{"silk/"}},
	{"Samsung Browser", []string{"samsungbrowser"}},
	{"Vivaldi", []string{"vivaldi"}},
	{"Edge", []string{"edge/", "edg/", "edga/", "edgios/"}},
	{"Opera Mini", []string{"opera mini"}},
	{"Opera", []string{"opera/", "opera ", "opr/", "opios/", " opt/", " opx/"}},
	{"IE", []string{"msie", "trident/"}},
	{"Firefox", []string{"firefox", "fxios/"}},
	{"Chrome", []string{"chrome", "crios/"}},
}

// browserOf returns the browser that sent a user agent in lower case, or "" if the agent does not show it. A browser
// that is not listed counts as the one whose engine it names.
func browserOf(agent string) string {
	for _, known := range browserMarks {
		if containsAny(agent, known.marks...) {
			return known.name
		}
	}
	switch {
	case !containsAny(agent, "applewebkit", "safari"):
		return ""
	case strings.Contains(agent, "android"):
		return "Android Browser"
	}
	return "Safari"
}
