package settings_test

import (
	"fmt"

	"github.com/bubgen/bubgen/runtime/settings"
)

func Example() {
	store := settings.Load(settings.Options{
		Command: "acme", Prefix: "ACME_", Home: "no-home", Workspace: "no-workspace",
		Environ: []string{"ACME_GUARD_TOKEN=s3cret-token", "ACME_GUARD_MAX_CALLS=lots", "EDITOR=vi"},
		Baked:   map[string]string{"guard.deny": `["fs.write"]`},
	})
	var config struct {
		Deny     []string
		MaxCalls int
		Token    settings.Secret
	}
	store.Bind(
		settings.Field{Key: "guard.deny", Value: &config.Deny},
		settings.Field{Key: "guard.max_calls", Value: &config.MaxCalls, Default: "20"},
		settings.Field{Key: "guard.token", Value: &config.Token},
	)
	fmt.Println(config)
	fmt.Println(store.Err())
	fmt.Println(store.Environ())
	fmt.Println(store.Redact("the server refused s3cret-token"))
	// Output:
	// {[fs.write] 20 [secret]}
	// ACME_GUARD_MAX_CALLS: guard.max_calls: expected an integer, not the string "lots"; write digits only, such as 20
	// [ACME_GUARD_MAX_CALLS=lots EDITOR=vi]
	// the server refused [secret]
}

func ExampleCredentials() {
	fmt.Println(settings.Credentials("X-Api-Key", "k-123"))
	fmt.Println(settings.Credentials("X-Title", "Acme"))
	fmt.Println(settings.Credentials("url", "https://example.com/mcp?token=t-456&page=2"))
	// Output:
	// [k-123]
	// []
	// [t-456]
}

func ExampleArgumentCredentials() {
	fmt.Println(settings.ArgumentCredentials([]string{"--port", "80", "--token", "t-123", "--api-key=k-456"}))
	// Output: [t-123 k-456]
}
