package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/internal/repository"
)

const (
	agentsFile        = "AGENTS.md"
	maxAgentsFileSize = 1 << 20
)

const defaultInstructions = `Use your tools and skills to complete the request, and state clearly if you could not. ` +
	`Your text is sent to the sender as the reply. ` +
	`Each message starts with two header lines, its origin and its date, which the sender did not write.

The conversation is stored on a tape. Its older part is summarized automatically when the context fills, and tape_search finds earlier entries.`

func buildInstructions(brand bub.Brand, systemPrompt string) string {
	identity := "You are " + brand.Name
	if brand.Version != "" {
		identity += ", version " + brand.Version
	}
	if brand.Description != "" {
		identity += ": " + strings.TrimSuffix(brand.Description, ".")
	}
	return joinParagraphs([]string{identity + ".", strings.TrimSpace(systemPrompt), defaultInstructions})
}

// joinParagraphs joins the non-empty texts with blank lines. It modifies texts.
func joinParagraphs(texts []string) string {
	return strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" }), "\n\n")
}

// SystemPrompt returns the brand's identity, the system_prompt setting, the workspace, the operating system, and
// each AGENTS.md from the repository's root to the workspace.
func (p *Plugin) SystemPrompt(state *bub.State) (string, error) {
	paragraphs := []string{p.instructions, "Workspace: " + state.Workspace + "\nOperating system: " + runtime.GOOS}
	dirs := repository.ListDirs(state.Workspace)
	for depth, dir := range slices.Backward(dirs) {
		text, err := p.readAgentsFile(state.Workspace, dirs[len(dirs)-1], dir+string(filepath.Separator)+agentsFile)
		switch {
		case err != nil:
			return "", &bub.Error{Kind: bub.ErrorConfig, Err: err}
		case text != "":
			paragraphs = append(paragraphs, "The workspace's "+strings.Repeat("../", depth)+agentsFile+" says:", text)
		}
	}
	return joinParagraphs(paragraphs), nil
}

// readAgentsFile returns the text of path, or "" if it does not exist or links to a file that the repository at root may not read.
func (p *Plugin) readAgentsFile(workspace, root, path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && !info.Mode().IsRegular():
		return "", nil
	case err != nil:
		return "", err
	}
	if err := cmp.Or(repository.CheckLinkTarget(root, path), p.checkNotHidden(workspace, root, path)); err != nil {
		p.log.Warn("skipping instructions file", "error", err)
		return "", nil
	}
	if info.Size() > maxAgentsFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB; shorten it, or move its details into skills", path, maxAgentsFileSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text := textfile.String(data)
	if err := textfile.CheckEncoding(path, text); err != nil {
		p.log.Warn("replacing invalid bytes in instructions file", "error", err)
	}
	return strings.TrimSpace(text), nil
}

// checkNotHidden returns an error if path is a link to a file that the model's tools may not read. A sandboxed
// command can create such a link.
func (p *Plugin) checkNotHidden(workspace, root, path string) error {
	if info, err := os.Lstat(path); err != nil || info.Mode().IsRegular() {
		return err
	}
	location, err := protected.NewPaths(p.host.Home(), workspace, p.host.Settings()).Classify(path, root)
	if err == nil && location.Class != protected.Unprotected {
		return fmt.Errorf("%s links to a file that holds credentials or is in shell.hidden_paths; remove the link", path)
	}
	return err
}

// BuildPrompt returns a header with the origin and the date of m, its content, and then its images, audio,
// video, PDFs and text files.
//
//bub:order last
func (p *Plugin) BuildPrompt(m *bub.Envelope, state *bub.State) bub.Prompt {
	var buffer [256]byte
	text := appendOrigin(buffer[:0], m)
	text = append(text, "\n---Date: "...)
	text = state.Now().AppendFormat(text, "2006-01-02T15:04:05-07:00")
	text = append(text, "---\n"...)
	text = append(text, m.Content...)

	prompt := make(bub.Prompt, 1, 1+len(m.Media))
	for _, part := range m.Media {
		if isSupportedPart(part) {
			prompt = append(prompt, part)
		} else {
			text = append(text, fmt.Sprintf("\n[Unsupported attachment omitted: name %q, type %q]", part.Name, part.MIME)...)
		}
	}
	prompt[0].Text = string(text)
	return prompt
}

// isSupportedPart reports whether any model accepts part.
func isSupportedPart(part bub.Part) bool {
	switch class, _, _ := strings.Cut(part.MIME, "/"); class {
	case "":
		return part.Text != ""
	case "image", "video":
		return len(part.Data) > 0 || part.URL != ""
	case "audio", "text":
		return len(part.Data) > 0
	default:
		return len(part.Data) > 0 && (part.MIME == "application/pdf" || part.MIME == "application/json")
	}
}

func appendOrigin(line []byte, m *bub.Envelope) []byte {
	if m.SenderID != "" {
		line = append(appendHeaderField(line, "sender_id", m.SenderID), '|')
	}
	if len(m.Context) > 0 {
		for _, key := range slices.Sorted(maps.Keys(m.Context)) {
			if !strings.HasPrefix(key, "_") && key != "sender_id" && key != "channel" && key != "chat_id" {
				line = append(appendHeaderField(line, key, m.Context[key]), '|')
			}
		}
	}
	line = append(appendHeaderField(line, "channel", "$"+m.Channel), '|')
	return appendHeaderField(line, "chat_id", m.ChatID)
}

func appendHeaderField(line []byte, key, value string) []byte {
	line = append(append(line, sanitizeHeaderField(key)...), '=')
	return append(line, sanitizeHeaderField(value)...)
}

// sanitizeHeaderField replaces separators with spaces, so that sender-controlled text cannot forge another field
// or line.
func sanitizeHeaderField(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '|' || unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, text)
}
