package console

import (
	"maps"
	"slices"
)

// Routes returns the method and path of each route, in two lists: the routes that need a session, and the open routes.
func Routes() (signedIn, open []string) {
	k := new(Console)
	for _, route := range k.routes() {
		signedIn = append(signedIn, route.method+" "+route.path)
	}
	return signedIn, slices.Sorted(maps.Keys(k.openRoutes()))
}
