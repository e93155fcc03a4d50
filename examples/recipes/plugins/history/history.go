// Package history carries state across turns.
package history

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

// turns is the State key for the number of earlier turns.
var turns = bub.NewKey[int]("turns")

// Plugin stores a turn count per session in records, which persist across restarts.
type Plugin struct{ host bub.Host }

// New returns the plugin.
func New(host bub.Host) *Plugin { return &Plugin{host} }

func buildKey(id bub.SessionID) record.Key { return record.Key{Bucket: "history", ID: string(id)} }

// LoadState reads the count before the prompt is built.
func (p *Plugin) LoadState(ctx context.Context, id bub.SessionID, s *bub.State) error {
	records, err := p.host.Records(ctx)
	if err != nil {
		return err
	}
	saved, err := records.Get(ctx, buildKey(id))
	if err != nil || saved.Version == 0 {
		return err
	}
	var count int
	err = json.Unmarshal(saved.Value, &count)
	turns.Set(s, count)
	return err
}

// SaveState increments and stores the count, even if the model failed.
func (p *Plugin) SaveState(ctx context.Context, id bub.SessionID, s *bub.State) error {
	records, err := p.host.Records(ctx)
	if err != nil {
		return err
	}
	count := turns.Update(s, func(count int) int { return count + 1 })
	return records.Write(ctx, record.Put(buildKey(id), fmt.Append(nil, count)))
}

// RenderOutbound prefixes the reply with the count.
func (p *Plugin) RenderOutbound(m *bub.Envelope, s *bub.State, out bub.Output) []*bub.Envelope {
	count, _ := turns.Get(s)
	return []*bub.Envelope{m.Reply(fmt.Sprintf("#%d %s", count, out))}
}
