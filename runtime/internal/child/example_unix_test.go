//go:build unix

package child_test

import (
	"fmt"
	"os/exec"

	"github.com/bubgen/bubgen/runtime/internal/child"
)

func ExampleStart() {
	cmd := exec.Command("sleep", "600")
	cmd.Env = []string{} // In a plugin: host.Settings().Environ().
	server, err := child.Start(cmd)
	if err != nil {
		fmt.Println(err)
		return
	}
	server.Stop(child.ShutdownTimeout)
	fmt.Println(server.Wait())
	// Output: signal: terminated
}
