// Package signin receives the redirect that ends an OAuth authorization in the user's browser.
package signin

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// ServeCallback serves listener until stop is called. It sends the query of a request for path with the expected
// state to callbacks, and rejects other requests.
func ServeCallback(listener net.Listener, path, state string, callbacks chan<- url.Values) (stop func()) {
	server := &http.Server{ReadHeaderTimeout: 30 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path || r.URL.Query().Get("state") != state {
			http.Error(w, "The callback path or state does not match the pending sign-in.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You can close this page and return to the terminal.")
		select {
		case callbacks <- r.URL.Query():
		default:
		}
	})}
	go server.Serve(listener) //nolint:errcheck // Serve always returns an error after Shutdown.
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil { // A browser may keep an unused connection open.
			server.Close()
		}
	}
}

// PromptForCallback asks for the callback URL on out, and reads one line from in in the background: that URL, its
// query, or only the code. It sends the query to callbacks, with state if it has none.
func PromptForCallback(in io.Reader, out io.Writer, state string, callbacks chan<- url.Values) {
	fmt.Fprint(out, "The browser is redirected to a localhost page that may not load. Paste its URL here: ")
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // EOF also ends the line.
		line = strings.TrimSpace(line)
		if _, query, ok := strings.Cut(line, "?"); ok {
			line = query
		}
		params, _ := url.ParseQuery(line)
		if !params.Has("code") && !params.Has("state") && !params.Has("error") {
			params = url.Values{"code": {line}}
		}
		if !params.Has("state") {
			params.Set("state", state)
		}
		callbacks <- params
	}()
}

// CheckCallback returns an error unless params, the query of a callback, has the expected state and a code.
func CheckCallback(params url.Values, state string) error {
	switch {
	case params.Get("state") != state:
		return bub.Errorf(bub.ErrorInvalidInput, "callback state does not match this sign-in: run the command again, and open the URL that it prints")
	case params.Has("error"):
		return bub.Errorf(bub.ErrorProvider, "authorization was denied: %q", cmp.Or(params.Get("error_description"), params.Get("error")))
	case params.Get("code") == "":
		return bub.Errorf(bub.ErrorInvalidInput, "callback has no code parameter: run the command again, and paste the whole URL")
	}
	return nil
}

// OpenBrowser tries to open authURL in a browser with the environment environ. It ignores errors, so the caller
// must also print the URL.
func OpenBrowser(authURL string, environ []string) {
	cmd := exec.Command("xdg-open", authURL)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", authURL)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", authURL)
	}
	cmd.Env = environ
	go cmd.Run() //nolint:errcheck // See the function comment.
}
