package compat_test

import (
	"slices"
	"strings"
	"testing"

	"shortring/internal/testkit"
	"shortring/router/internal/front/compat"
	"shortring/router/internal/front/compat/bitly"
	"shortring/router/internal/front/compat/shlink"
)

// servedRoutes returns every route of the three APIs, and each route again with each of its parameters.
func servedRoutes(admin caller) (served []string) {
	for base, routes := range map[string][]compat.Route{"/rest/v3": shlink.Routes(nil), "/v4": bitly.Routes(nil)} {
		for _, route := range slices.DeleteFunc(routes, func(route compat.Route) bool { return route.Serve == nil }) {
			name := route.Method + " " + base + route.Path
			served = append(served, name)
			for _, parameter := range route.Parameters {
				served = append(served, name+" ?"+parameter)
			}
		}
	}
	_, actions, _ := strings.Cut(decode[struct{ Message string }](admin, yourlsJSON+"unknown").Message, "must be one of ")
	for action := range strings.SplitSeq(actions, ", ") {
		served = append(served, yourls+action)
	}
	return served
}

func TestRoutesStay(t *testing.T) {
	testkit.Promised(t, "routes-compatible", servedRoutes(start(t)))
}
