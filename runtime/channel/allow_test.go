package channel

import "testing"

func TestGetRole(t *testing.T) {
	list := AllowList{Users: []string{"42", "@Ada", ""}, Chats: []string{"-100", ""}}
	for _, c := range []struct {
		sender, username, chat string
		expected               role
	}{
		{"42", "", "7", roleOperator},
		{"7", "ada", "7", roleOperator},
		{"7", "", "-100", roleGuest},
		{"7", "42", "7", roleUnauthorized},
		{"4", "ad", "-10", roleUnauthorized},
		{"", "", "", roleUnauthorized},
	} {
		if got := list.getRole(c.sender, c.username, c.chat); got != c.expected {
			t.Errorf("%+v: got %v", c, got)
		}
		if got := (AllowList{}).getRole(c.sender, c.username, c.chat); got != roleUnauthorized {
			t.Errorf("%+v: an empty list gives %v", c, got)
		}
	}
}
