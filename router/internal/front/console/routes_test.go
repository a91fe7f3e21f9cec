package console

import (
	"maps"
	"slices"
)

// Routes returns each route as its method and path: those that need a session, and those that do not.
func Routes() (signedIn, open []string) {
	k := new(Console)
	for _, route := range k.routes() {
		signedIn = append(signedIn, route.method+" "+route.path)
	}
	return signedIn, slices.Sorted(maps.Keys(k.openRoutes()))
}
