package bub

import (
	"context"
	"sync"
)

// A MediaCollector receives the media that a tool passes to [AttachMedia]. The kernel uses one
// for each tool call. The zero value is ready to use.
type MediaCollector struct {
	mu    sync.Mutex
	parts []Part
}

type mediaCollectorKey struct{}

// NewContext returns a copy of ctx in which [AttachMedia] adds to c.
func (c *MediaCollector) NewContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, mediaCollectorKey{}, c)
}

// Parts returns the attached media in order.
func (c *MediaCollector) Parts() []Part {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.parts
}

// AttachMedia adds media, such as an image, to the [ToolResult] of the running tool call. ctx
// must derive from the tool's context; otherwise AttachMedia does nothing. A part without a
// MIME type is ignored.
func AttachMedia(ctx context.Context, media ...Part) {
	if c, ok := ctx.Value(mediaCollectorKey{}).(*MediaCollector); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, part := range media {
			if part.IsMedia() {
				c.parts = append(c.parts, part)
			}
		}
	}
}
