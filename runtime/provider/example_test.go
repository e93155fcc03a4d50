package provider_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
	"github.com/bubgen/bubgen/runtime/settings"
)

// wordsAPI takes a model's name and a prompt, and streams {"word": …} until {"done": true}.
type wordsAPI struct{}

func (wordsAPI) Name() string            { return "generate" }
func (wordsAPI) ValidCallID(string) bool { return true }

func (wordsAPI) Encode(r *provider.Request) map[string]any {
	return map[string]any{"model": r.Model, "prompt": r.System}
}

func (wordsAPI) Decoder(answer *provider.Answer) func([]byte) error {
	return func(data []byte) error {
		var event struct {
			Word string
			Done bool
		}
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		answer.Text(event.Word)
		if answer.Finished = event.Done; event.Done {
			return io.EOF
		}
		return nil
	}
}

// A plugin's constructor creates the client, and its ProvideModel hook creates the endpoint and the model.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"word": "Hello"}`+"\n\n"+`data: {"word": " there", "done": true}`+"\n\n")
	}))
	defer server.Close()

	client := provider.NewClient(exampleHost{}, slog.Default(), 0)
	defer client.Close()
	service := provider.Service{KeyVars: []string{"WORDS_API_KEY"}, Base: server.URL}
	spec := bub.ModelSpec{Provider: "words", Name: "small"}
	_, err := client.Endpoint(service, spec)
	fmt.Println(err)

	spec.Key = bub.NewSecret("key")
	endpoint, err := client.Endpoint(service, spec)
	if err != nil {
		fmt.Println(err)
		return
	}
	result, err := client.Model(endpoint, wordsAPI{}).Generate(context.Background(), &bub.LLMRequest{System: "Greet."},
		func(e bub.Event) { fmt.Printf("%q\n", e.Text) })
	fmt.Println(result.Message.Content, err)
	// Output:
	// words requires an API key: set ACME_API_KEY or WORDS_API_KEY, or run "acme onboard"
	// "Hello"
	// " there"
	// Hello there <nil>
}

// exampleHost is a stub of the host that a plugin's constructor receives.
type exampleHost struct{ bub.Host }

func (exampleHost) Brand() bub.Brand { return bub.Brand{Name: "acme", Namespace: "acme"} }
func (exampleHost) Settings() bub.Settings {
	return settings.Load(settings.Options{Prefix: "ACME_", Home: "no-home", Workspace: "no-workspace"})
}
