package wechat

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// maxFileBytes is the maximum size of a file that the tool sends.
const maxFileBytes = 25 << 20

// SendArgs are the arguments of the wechat tool.
type SendArgs struct {
	// Message is what to send.
	Message Message `json:"message"`
	// ChatID is the recipient's user ID. The default is the current chat.
	ChatID string `json:"chat_id,omitempty"`
}

// A Message is text with an optional file.
type Message struct {
	// Text may be empty if there is media.
	Text string `json:"text"`
	// Media is a file to send after the text.
	Media *File `json:"media,omitempty"`
}

// A File is a file in the workspace.
type File struct {
	// MediaType selects how WeChat displays the file.
	MediaType string `json:"media_type" enum:"image,video,file"`
	// FilePath is a path inside the workspace.
	FilePath string `json:"file_path"`
}

// ReviewSend marks the calls that only an operator's turn may make.
//
//bub:review wechat
func ReviewSend(state *bub.State, in SendArgs) bub.ToolReview {
	isCurrentChat := in.ChatID == "" || state.Message.Channel == name && in.ChatID == state.Message.ChatID
	return bub.ToolReview{Privileged: !isCurrentChat || in.Message.Media != nil}
}

// Send sends a WeChat message immediately. Use it for files or progress updates; your final reply is delivered
// without it.
//
//bub:tool wechat when=CheckSignIn
func (p *Plugin) Send(ctx context.Context, state *bub.State, in SendArgs) (string, error) {
	var currentChatID string
	if state.Message.Channel == name {
		currentChatID = state.Message.ChatID
	}
	out := &bub.Envelope{Channel: name, ChatID: cmp.Or(in.ChatID, currentChatID), Content: in.Message.Text}
	switch file := in.Message.Media; {
	case out.ChatID == "":
		return "", newInputError("chat_id is required: the current chat is not a WeChat chat")
	case !state.Message.Operator && (out.ChatID != currentChatID || file != nil):
		return "", newInputError("only an operator's turn can send a file or send to another chat")
	case file != nil:
		data, err := p.readFile(state.Workspace, file.FilePath)
		if err != nil {
			return "", err
		}
		part := bub.Part{MIME: file.MediaType + "/*", Data: data, Name: filepath.Base(file.FilePath)}
		if file.MediaType == "file" {
			part.MIME = "application/octet-stream"
		}
		out.Media = []bub.Part{part}
	case strings.TrimSpace(out.Content) == "":
		return "", newInputError("message has neither text nor media")
	}
	if err := p.sendMessage(ctx, out); err != nil {
		return "", err
	}
	return "Message sent to wechat.", nil
}

// CheckSignIn returns an error unless a WeChat account is signed in.
func (p *Plugin) CheckSignIn() error {
	_, err := p.loadAccount()
	return err
}

// readFile returns the content of path, which must be an unprotected regular file in workspace.
func (p *Plugin) readFile(workspace, path string) ([]byte, error) {
	absolutePath := path
	if !filepath.IsAbs(path) {
		absolutePath = filepath.Join(workspace, path)
	}
	location, err := protected.NewPaths(p.host.Home(), workspace, p.host.Settings()).Classify(absolutePath)
	switch {
	case err != nil:
		return nil, bub.Errorf(bub.ErrorNotFound, "resolving file_path %s: %w", path, err)
	case location.Class == protected.Outside:
		return nil, newInputError("%s is outside the workspace", path)
	case location.Class != protected.Unprotected:
		return nil, newInputError("%s cannot be sent: it is a .env file, a credential file or one of the agent's own files", path)
	}
	root, err := os.OpenRoot(location.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	switch info, err := root.Stat(location.Name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, bub.Errorf(bub.ErrorNotFound, "%s does not exist", path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxFileBytes:
		return nil, newInputError("%s must be a non-empty regular file of at most %d MiB", path, maxFileBytes>>20)
	}
	f, err := protected.OpenFile(root, location.Name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

func newInputError(format string, args ...any) error {
	return bub.Errorf(bub.ErrorInvalidInput, format, args...)
}
