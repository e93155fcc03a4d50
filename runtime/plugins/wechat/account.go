package wechat

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// An account is the content of the token file, which other programs also read and write.
type account struct {
	Token   string `json:"token"`
	BaseURL string `json:"baseUrl"`
	ID      string `json:"accountId"`
	// UserID identifies the user who signed in.
	UserID string `json:"userId"`
}

func (p *Plugin) getTokenPath() string {
	return filepath.Join(p.host.Home(), protected.WeChatTokenFile)
}

// newLoginError returns a [bub.ErrorConfig] with cause and the command that signs in.
func (p *Plugin) newLoginError(cause string) error {
	return bub.Errorf(bub.ErrorConfig, "%s: run \"%s login wechat\"", cause, p.host.Brand().Name)
}

func (p *Plugin) loadAccount() (account, error) {
	data, err := os.ReadFile(p.getTokenPath())
	if errors.Is(err, fs.ErrNotExist) {
		return account{}, p.newLoginError("WeChat is not signed in")
	}
	if err != nil {
		return account{}, &bub.Error{Kind: bub.ErrorConfig, Err: err}
	}
	var file struct {
		account
		SnakeBaseURL string `json:"base_url"`
		SnakeID      string `json:"account_id"`
		SnakeUserID  string `json:"user_id"`
	}
	if err := json.Unmarshal(textfile.Decode(data), &file); err != nil || file.Token == "" {
		return account{}, p.newLoginError(p.getTokenPath() + " contains no token")
	}
	p.host.Settings().Hide(file.Token)
	return account{file.Token, cmp.Or(file.BaseURL, file.SnakeBaseURL), cmp.Or(file.ID, file.SnakeID), cmp.Or(file.UserID, file.SnakeUserID)}, nil
}

func (p *Plugin) saveAccount(a account) error {
	data, err := json.MarshalIndent(a, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.host.Home(), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(p.getTokenPath(), append(data, '\n'), 0o600)
}
