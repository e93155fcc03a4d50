package settings

// Masked is the placeholder that is shown instead of a secret.
const Masked = "[secret]"

// A Secret is a setting that never prints, and that a manifest may not set.
// The zero value is unset.
type Secret struct {
	// text is a pointer because fmt prints an unexported string field without calling String.
	text *string
}

// NewSecret wraps text. Empty text gives an unset Secret.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{&text}
}

// IsSet reports whether s has a value.
func (s Secret) IsSet() bool { return s.text != nil }

// Reveal returns the unmasked secret. Call it only where the value is needed, such as in a request header.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// String returns [Masked], or "" if unset.
func (s Secret) String() string {
	if s.text == nil {
		return ""
	}
	return Masked
}

// MarshalText returns the masked form, which keeps the secret out of JSON, YAML and logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText sets the secret.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = NewSecret(string(text))
	return nil
}
