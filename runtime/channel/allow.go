package channel

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A role is a sender's authorization level.
type role int

// The roles, in ascending order of privilege.
const (
	roleUnauthorized role = iota // is rejected
	roleGuest                    // may chat
	roleOperator                 // may also run commands and privileged tools
)

func (r role) getPermissions() (canChat, isOperator bool) { return r >= roleGuest, r == roleOperator }

// An AllowList specifies the authorized senders. The zero value authorizes nobody.
type AllowList struct {
	// Users are the ids or usernames of operators.
	Users []string
	// Chats are the ids of chats whose other members are guests.
	Chats []string
}

// getRole returns the role of senderID in chatID. username may be empty.
func (a AllowList) getRole(senderID, username, chatID string) role {
	// An all-digit username could impersonate another user's ID.
	hasUsername := strings.Trim(username, "0123456789") != ""
	for _, user := range a.Users {
		if user != "" && user == senderID || hasUsername && strings.EqualFold(strings.TrimPrefix(user, "@"), username) {
			return roleOperator
		}
	}
	if chatID != "" && slices.Contains(a.Chats, chatID) {
		return roleGuest
	}
	return roleUnauthorized
}

// setAuthContext stores username and parentChatID in m.Context for [AllowList.getSenderRole]. The keys are part of
// the stored format.
func setAuthContext(m *bub.Envelope, username, parentChatID string) {
	if m.Context == nil {
		m.Context = map[string]string{}
	}
	m.Context[bub.AuthContextKey] = url.Values{"username": {username}, "within": {parentChatID}}.Encode()
}

// getSenderRole returns the role of m's sender, using the values that setAuthContext stored.
func (a AllowList) getSenderRole(m *bub.Envelope) role {
	authContext, _ := url.ParseQuery(m.Context[bub.AuthContextKey]) // A malformed value grants no access.
	return a.getRoleWithParent(m, authContext.Get("username"), authContext.Get("within"))
}

// getRoleWithParent returns the higher of the sender's roles in m.ChatID and in parentChatID.
func (a AllowList) getRoleWithParent(m *bub.Envelope, username, parentChatID string) role {
	return max(a.getRole(m.SenderID, username, m.ChatID), a.getRole(m.SenderID, username, parentChatID))
}
