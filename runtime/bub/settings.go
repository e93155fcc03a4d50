package bub

import (
	"context"

	"github.com/bubgen/bubgen/runtime/settings"
)

// A Secret is a setting that is masked when formatted, and that a manifest may not set.
type Secret = settings.Secret

// NewSecret returns a Secret that holds text. If text is empty, the Secret is unset.
func NewSecret(text string) Secret { return settings.NewSecret(text) }

// Settings provides access to every setting by its full key, such as "telegram.token", and to
// the environment. A plugin receives its own settings as typed fields of its Config.
type Settings interface {
	// Get returns the setting key as text, and whether it has a value. A secret is masked.
	Get(key string) (value string, ok bool)
	// Set validates value, which has the syntax of an environment variable, and writes it to
	// config.yml. It takes effect at the next start. During OnboardConfig, the file is written
	// only after every implementation has succeeded.
	Set(key, value string) error
	// Locked reports whether the manifest forbids changing the setting key.
	Locked(key string) bool

	// Getenv returns a variable from the process environment or an approved .env file.
	Getenv(name string) string
	// SecretVar is like Getenv, but also registers the value as a secret, which is then masked in
	// logs and omitted from Environ.
	SecretVar(name string) Secret
	// Hide registers secrets from other sources, such as tokens read from a file.
	Hide(texts ...string)
	// HideLater defers the registration of secrets, for constructors, which do no I/O. find runs
	// once, before Environ or Redact next returns, and calls Hide or SecretVar. It must not log.
	HideLater(find func())
	// Environ returns the environment for a child process, without the agent's secrets.
	Environ() []string
	// Redact returns text with every registered secret masked.
	Redact(text string) string
}

// An Asker prompts the user during the onboard command.
type Asker interface {
	// Ask returns the user's answer to q, or q.Default if the answer is empty.
	Ask(ctx context.Context, q Question) (string, error)
}

// A Question is one prompt of an [Asker].
type Question struct {
	Title   string
	Default string
	// Choices, if not empty, lists the only valid answers.
	Choices []string
	// Secret disables echoing of the answer.
	Secret bool
	// Check, if not nil, validates the answer; after an error, an interactive user is prompted
	// again. The error must not include the answer, which may be a credential entered at the wrong
	// prompt.
	Check func(answer string) error
}
