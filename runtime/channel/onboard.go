package channel

import (
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Onboard prompts for the settings "token" and "allow_users" in section. An empty answer leaves a setting
// unchanged, and "allow_users" is skipped if no token is set. hint tells the user where to obtain a token.
func Onboard(ctx context.Context, in bub.OnboardArgs, section, hint string) error {
	return OnboardTokens(ctx, in, section, "User IDs or usernames", TokenPrompt{"token", hint})
}

// A TokenPrompt is a secret setting for [OnboardTokens].
type TokenPrompt struct {
	// Setting is the setting's name within its section. Hint tells the user where to obtain the value.
	Setting, Hint string
}

// OnboardTokens is like [Onboard] for a service that requires each of tokens. It stops at the first token that
// remains unset. userLabel describes the entries of "allow_users", such as "User IDs".
func OnboardTokens(ctx context.Context, in bub.OnboardArgs, section, userLabel string, tokens ...TokenPrompt) error {
	promptSetting := func(key string, q bub.Question) (set bool, err error) {
		_, set = in.Settings.Get(key)
		if in.Settings.Locked(key) {
			return set, nil
		}
		q.Check = func(answer string) error {
			if answer == "" {
				return nil
			}
			return in.Settings.Set(key, answer)
		}
		answer, err := in.Asker.Ask(ctx, q)
		if err != nil || answer == "" {
			return set, err
		}
		return true, in.Settings.Set(key, answer)
	}
	for _, token := range tokens {
		set, err := promptSetting(section+"."+token.Setting, bub.Question{Title: token.Hint + " (empty to skip)", Secret: true})
		if err != nil || !set {
			return err
		}
	}
	_, err := promptSetting(section+".allow_users", bub.Question{Title: userLabel + " of the operators, separated by commas (empty to skip)"})
	return err
}

// NeedToken returns a [bub.ErrorConfig] if token, the setting "token" in section, is unset. It is for
// implementations of [bub.Configurable].
func NeedToken(brand bub.Brand, section string, token bub.Secret) error {
	return RequireSecret(brand, section+".token", token)
}

// RequireSecret is like [NeedToken] for the token in the setting key, such as "slack.bot_token".
func RequireSecret(brand bub.Brand, key string, token bub.Secret) error {
	if token.IsSet() {
		return nil
	}
	return bub.Errorf(bub.ErrorConfig, "token is not set: set %s or %s", key, brand.Var(key))
}
