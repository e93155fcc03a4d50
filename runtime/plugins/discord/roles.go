package discord

import (
	"context"
	"net/http"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// maxCachedRoles limits the size of the role cache.
const maxCachedRoles = 4096

// findBotRoleMention returns the markup with which m mentions the bot's managed role, or "". That role has the
// bot's name, so Discord's autocompletion offers it beside the bot.
func (r *eventReader) findBotRoleMention(ctx context.Context, m *message) (string, error) {
	for _, id := range m.MentionedRoles {
		if _, isCached := r.botIDByRole[id]; !isCached {
			if err := r.fetchRoles(ctx, m); err != nil {
				return "", err
			}
		}
		if r.botIDByRole[id] == r.session.BotUser.ID {
			return "<@&" + id + ">", nil
		}
	}
	return "", nil
}

// fetchRoles adds the roles of m's guild to the cache, and the roles that m mentions even if they no longer exist.
func (r *eventReader) fetchRoles(ctx context.Context, m *message) error {
	var roles []struct {
		ID   string `json:"id"`
		Tags struct {
			BotID string `json:"bot_id"`
		} `json:"tags"`
	}
	err := r.api.callWithRetry(ctx, http.MethodGet, "/guilds/"+m.Guild+"/roles", channel.Body{}, &roles)
	if bub.KindOf(err) == bub.ErrorInvalidInput {
		r.Log.Warn("failed to list guild roles", "guild", m.Guild, "error", err)
	} else if err != nil {
		return err
	}
	if r.botIDByRole == nil || len(r.botIDByRole) >= maxCachedRoles {
		r.botIDByRole = map[string]string{}
	}
	for _, id := range m.MentionedRoles {
		r.botIDByRole[id] = ""
	}
	for _, role := range roles {
		r.botIDByRole[role.ID] = role.Tags.BotID
	}
	return nil
}
