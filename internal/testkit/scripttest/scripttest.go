// Package scripttest runs the txtar scripts in testdata, each with its own working
// and home directories outside the checkout.
package scripttest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Run runs the scripts in testdata/dirName. If update is set, a failing cmp
// rewrites its golden file. $CHECKOUT is the root of the repository.
func Run(t *testing.T, dirName string, update bool) {
	t.Helper()
	goEnv := GoEnv(t)
	checkout := Checkout(t)
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(checkout, "testdata", dirName),
		UpdateScripts:       update,
		RequireExplicitExec: true,
		Cmds:                getCommands(),
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Vars = append(env.Vars, goEnv...)
			env.Vars = append(env.Vars, "HOME="+home, "USERPROFILE="+home, "CHECKOUT="+checkout, "BUBGEN_QUIET=1")
			return os.Mkdir(home, 0o700)
		},
	})
}

// GoEnv returns the variables that make the go command use the host's caches
// and proxy when HOME is overridden.
func GoEnv(t testing.TB) []string {
	t.Helper()
	var vars []string
	for name, value := range readGoEnv(t, "GOCACHE", "GOMODCACHE", "GOPATH", "GOPROXY", "GOSUMDB", "GONOSUMDB", "GOTOOLCHAIN") {
		vars = append(vars, name+"="+value)
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "CI"} {
		if value, ok := os.LookupEnv(name); ok {
			vars = append(vars, name+"="+value)
		}
	}
	return vars
}

// Checkout returns the root of the repository.
func Checkout(t testing.TB) string {
	t.Helper()
	return filepath.Dir(readGoEnv(t, "GOMOD")["GOMOD"])
}

func readGoEnv(t testing.TB, names ...string) (values map[string]string) {
	t.Helper()
	out, err := exec.Command("go", append([]string{"env", "-json"}, names...)...).Output()
	if err == nil {
		err = json.Unmarshal(out, &values)
	}
	if err != nil {
		t.Fatalf("go env: %v", err)
	}
	return values
}
