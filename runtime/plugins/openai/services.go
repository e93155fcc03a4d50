package openai

import (
	"cmp"
	"net"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

// listServices returns the built-in providers by name.
func listServices() map[string]provider.Service {
	return map[string]provider.Service{
		"openai": {
			KeyVars: []string{"OPENAI_API_KEY"}, BaseVars: []string{"OPENAI_BASE_URL"},
			Base: "https://api.openai.com/v1",
		},
		"openrouter": {
			KeyVars: []string{"OPENROUTER_API_KEY"}, BaseVars: []string{"OPENROUTER_API_BASE"},
			Base: "https://openrouter.ai/api/v1",
		},
		"gemini": {
			KeyVars: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, BaseVars: []string{"GOOGLE_GEMINI_BASE_URL"},
			Base: "https://generativelanguage.googleapis.com", Path: "/v1beta/openai",
		},
		"azure": {
			KeyVars: []string{"AZURE_API_KEY", "AZURE_OPENAI_API_KEY"}, BaseVars: []string{"AZURE_AI_CHAT_ENDPOINT", "AZURE_OPENAI_ENDPOINT"},
			Path: "/openai/v1",
		},
		"bedrock": {
			KeyVars: []string{"AWS_BEARER_TOKEN_BEDROCK"}, BaseVars: []string{"AWS_ENDPOINT_URL_BEDROCK_RUNTIME"},
			Path: "/openai/v1",
		},
		"ollama": {
			KeyVars: []string{"OLLAMA_API_KEY"}, KeyOptional: true,
			Path: "/v1",
		},
		"groq": {
			KeyVars: []string{"GROQ_API_KEY"}, BaseVars: []string{"GROQ_BASE_URL"},
			Base: "https://api.groq.com", Path: "/openai/v1",
		},
		"mistral": {
			KeyVars: []string{"MISTRAL_API_KEY"}, BaseVars: []string{"MISTRAL_API_BASE"},
			Base: "https://api.mistral.ai", Path: "/v1",
		},
		"deepseek": {
			KeyVars: []string{"DEEPSEEK_API_KEY"}, BaseVars: []string{"DEEPSEEK_API_BASE"},
			Base: "https://api.deepseek.com",
		},
	}
}

// getLocalBaseURL returns the default base URL of a provider for which it depends on the environment, or "".
func getLocalBaseURL(name string, env bub.Settings) string {
	switch name {
	case "bedrock":
		if region := cmp.Or(env.Getenv("AWS_REGION"), env.Getenv("AWS_DEFAULT_REGION")); region != "" && provider.IsIdentifier(region) {
			return "https://bedrock-runtime." + region + ".amazonaws.com"
		}
	case "ollama":
		// OLLAMA_HOST may omit the scheme, and in that case also the port.
		host := cmp.Or(provider.GetBaseVar(env, name, "OLLAMA_HOST"), "localhost")
		if strings.Contains(host, "://") {
			return host
		}
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), "11434")
		}
		return "http://" + host
	}
	return ""
}
