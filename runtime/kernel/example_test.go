package kernel_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel"
)

// Generated code normally builds the Distribution. Any program can start one and run turns on it.
func ExampleStart() {
	d := kernel.Distribution{
		Brand: bub.Brand{Name: "parrot"},
		Wire: func(w *kernel.Wiring) error {
			*w.Config() = bub.Config{MaxTurns: 1, MaxWaiting: 1, MaxSessionWaiting: 1}
			w.Hooks().RunModelStream = func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
				return bub.TextStream(in.Prompt.String() + "!"), nil
			}
			return nil
		},
	}
	dir, _ := os.MkdirTemp("", "parrot")
	defer os.RemoveAll(dir)
	agent, err := kernel.Start(d, kernel.Process{
		Environ: []string{"HOME=" + dir}, Dir: dir,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Now: time.Now,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	ctx := context.Background()
	defer agent.Close(ctx)

	fmt.Println(bub.StreamText(agent.Run(ctx, &bub.Envelope{Channel: "app", ChatID: "1", Content: "hello"})))
	// Output: hello! <nil>
}
