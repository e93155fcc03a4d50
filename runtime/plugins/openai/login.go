package openai

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/signin"
)

// The redirect URL that is registered for the OAuth client, and the local address that serves it.
const (
	callbackURL     = "http://localhost:1455" + callbackPath
	callbackPath    = "/auth/callback"
	callbackAddress = "127.0.0.1:1455"
)

// A loginCommand holds the flags and the OAuth state of "login openai".
type loginCommand struct {
	*Plugin
	dir                        string
	browser, noBrowser, manual bool
	timeoutSeconds             float64

	state string
}

// RegisterCLICommands adds "login openai".
func (p *Plugin) RegisterCLICommands(root *cobra.Command) {
	l := &loginCommand{Plugin: p}
	cmd := &cobra.Command{
		Use:   "openai",
		Short: "Sign in to a ChatGPT subscription",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return l.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&l.dir, "codex-home", "", "the `directory` of the token file (default $CODEX_HOME, or ~/.codex)")
	flags.BoolVar(&l.browser, "browser", true, "open the sign-in page in a browser")
	flags.BoolVar(&l.noBrowser, "no-browser", false, "only print the sign-in URL; implies --manual")
	flags.BoolVar(&l.manual, "manual", false, "paste the callback URL, for a browser on another machine")
	flags.Float64Var(&l.timeoutSeconds, "timeout", 300, "how many `seconds` to wait for the sign-in")
	bub.CommandGroup(root, "login", "Sign in to a service").AddCommand(cmd)
}

func (l *loginCommand) run(cmd *cobra.Command) error {
	file, err := l.resolveTokenFile(l.dir)
	if err != nil {
		return err
	}
	if _, err := file.loadTokens(); err != nil {
		return err
	}
	config, verifier := l.newOAuthConfig(), oauth2.GenerateVerifier()
	config.RedirectURL, l.state = callbackURL, rand.Text()
	code, err := l.getAuthorizationCode(cmd, config.AuthCodeURL(l.state, oauth2.S256ChallengeOption(verifier),
		oauth2.SetAuthURLParam("id_token_add_organizations", "true"),
		oauth2.SetAuthURLParam("codex_cli_simplified_flow", "true"),
		oauth2.SetAuthURLParam("originator", "codex_cli_rs")))
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(cmd.Context(), tokenTimeout)
	defer cancel()
	token, err := config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return bub.Errorf(bub.ErrorProvider, "token exchange failed (%s): run the command again", describeTokenError(err))
	}
	t, err := file.updateTokens(cmd.Context(), func(tokenSet) (*oauth2.Token, error) { return token, nil })
	if err != nil {
		return err
	}
	brand := l.host.Brand()
	fmt.Fprintf(cmd.OutOrStdout(), "Signed in to the account %s. The tokens are in %s.\nTo use it, set %s to openai:MODEL, and leave %s and %s unset.\n",
		cmp.Or(t.account, "(unknown)"), file, brand.Var("MODEL"), brand.Var("API_KEY"), brand.Var("API_BASE"))
	return nil
}

// getAuthorizationCode directs the user to authURL, and returns the authorization code from the redirect.
func (l *loginCommand) getAuthorizationCode(cmd *cobra.Command, authURL string) (string, error) {
	out, browse := cmd.ErrOrStderr(), l.browser && !l.noBrowser
	callbacks := make(chan url.Values, 1)
	manual := l.manual || !browse
	if !manual {
		listener, err := net.Listen("tcp", callbackAddress)
		if manual = err != nil; manual {
			fmt.Fprintf(out, "Cannot listen for the callback (%v).\n", err)
		} else {
			defer signin.ServeCallback(listener, callbackPath, l.state, callbacks)()
		}
	}
	fmt.Fprintf(out, "Sign in at this URL:\n\n%s\n\n", authURL)
	if browse {
		signin.OpenBrowser(authURL, l.host.Settings().Environ())
	}
	if manual {
		signin.PromptForCallback(cmd.InOrStdin(), out, l.state, callbacks)
	}

	select {
	case <-cmd.Context().Done():
		return "", context.Cause(cmd.Context())
	case <-time.After(time.Duration(l.timeoutSeconds * float64(time.Second))):
		return "", bub.Errorf(bub.ErrorTemporary, "sign-in timed out after %v seconds: raise --timeout, or use --manual if the browser is on another machine", l.timeoutSeconds)
	case params := <-callbacks:
		return params.Get("code"), signin.CheckCallback(params, l.state)
	}
}
