// Package shout wraps the parent stream.
package shout

import (
	"context"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// RunModelStream converts the next implementation's text to upper case.
func RunModelStream(ctx context.Context, in bub.ModelArgs, next bub.NextModel) (bub.Stream, error) {
	parent, err := next.Call(ctx, in)
	if err != nil {
		return nil, err
	}
	return func(yield func(bub.Event, error) bool) {
		for e, err := range parent {
			if e.Kind == bub.EventText {
				e.Text = strings.ToUpper(e.Text)
			}
			if !yield(e, err) {
				return
			}
		}
	}, nil
}
