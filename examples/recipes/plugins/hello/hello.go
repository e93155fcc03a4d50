// Package hello registers a CLI command.
package hello

import (
	"fmt"

	"github.com/spf13/cobra"
)

// RegisterCLICommands adds "hello NAME" to the binary.
func RegisterCLICommands(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use:   "hello NAME",
		Short: "Greet someone",
		Args:  cobra.ExactArgs(1),
		Run: func(cmd *cobra.Command, args []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "Hello, %s! This is %s.\n", args[0], root.Name())
		},
	})
}
