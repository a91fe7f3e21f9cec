package rest

// Operations returns each route of the table as its method and path.
func Operations() []string {
	var operations []string
	for _, route := range new(API).routes() {
		operations = append(operations, route.method+" "+basePath+route.path)
	}
	return operations
}
