package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"github.com/tailscale/hujson"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
)

// maxFileBytes limits the size of mcp.json.
const maxFileBytes = 256 << 10

// A file is the syntax tree of mcp.json, including comments and unknown keys.
type file struct {
	path string
	root hujson.Value
	// section is the JSON pointer to the object of servers.
	section string
}

// readFile parses the server file at path. A missing or blank file has no servers.
func readFile(path string) (*file, error) {
	text, err := textfile.ReadFile(path, maxFileBytes)
	if filesystem.IgnoreNotExist(err) != nil {
		return nil, bub.Errorf(bub.ErrorConfig, "%w", err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}")
	}
	if err := textfile.CheckEncoding(path, string(text)); err != nil {
		return nil, bub.Errorf(bub.ErrorConfig, "%w", err)
	}
	f := &file{path: path}
	if f.root, err = hujson.Parse(append(text, '\n')); err != nil { // A comment must end in a newline.
		return nil, bub.Errorf(bub.ErrorConfig, "%s: %s; fix the JSON syntax", path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	f.section = f.findSection()
	if cmp.Or(f.root.Find(f.section), &f.root).Value.Kind() != '{' {
		return nil, bub.Errorf(bub.ErrorConfig, `%s must have the form {"mcpServers": {"NAME": {…}}}`, path)
	}
	return f, nil
}

// findSection returns the JSON pointer to the object of servers, which is "" if the root is that object.
func (f *file) findSection() string {
	for _, pointer := range []string{"/mcpServers", "/servers", "/mcp/servers", "/mcp", "/context_servers"} {
		if section := f.root.Find(pointer); section != nil && !isServerEntry(*section) {
			return pointer
		}
	}
	if root, ok := f.root.Value.(*hujson.Object); ok && slices.ContainsFunc(root.Members, func(m hujson.ObjectMember) bool { return isServerEntry(m.Value) }) {
		return ""
	}
	return "/mcpServers"
}

// isServerEntry reports whether v has a command or a URL, as opposed to a server with one of those names.
func isServerEntry(v hujson.Value) bool {
	return slices.ContainsFunc([]string{"/command", "/url", "/serverUrl", "/httpUrl"}, func(pointer string) bool {
		member := v.Find(pointer)
		return member != nil && (member.Value.Kind() == '"' || member.Value.Kind() == '[')
	})
}

// decodeServers returns each entry by name, with its validation error if it has one.
func (f *file) decodeServers() map[string]definition {
	found := map[string]definition{}
	if section := f.root.Find(f.section); section != nil {
		for _, member := range section.Value.(*hujson.Object).Members {
			if f.section == "" && member.Value.Value.Kind() != '{' { // A key such as "$schema" or "inputs".
				continue
			}
			server, err := decodeServer(member.Value.Clone())
			if err != nil {
				err = bub.Errorf(bub.ErrorConfig, "%w; fix it in %s", err, f.path)
			}
			found[member.Name.Value.(hujson.Literal).String()] = definition{server, err}
		}
	}
	return found
}

func (f *file) getPointer(name string) string {
	return f.section + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
}

func (f *file) hasServer(name string) bool { return f.root.Find(f.getPointer(name)) != nil }

func (f *file) addServer(name string, s Server) error {
	if f.root.Find(f.section) == nil {
		if err := f.applyPatch("add", f.section, struct{}{}); err != nil {
			return err
		}
	}
	// Python Bub reads "transport", and most other clients "type".
	return f.applyPatch("add", f.getPointer(name), struct {
		Type string `json:"type,omitempty"`
		Server
	}{s.Transport, s})
}

func (f *file) removeServer(name string) error {
	for f.hasServer(name) { // JSON allows duplicate names.
		if err := f.applyPatch("remove", f.getPointer(name), nil); err != nil {
			return err
		}
	}
	return nil
}

// applyPatch applies one JSON Patch operation.
func (f *file) applyPatch(op, path string, value any) error {
	patch, err := bub.JSONResult([]map[string]any{{"op": op, "path": path, "value": value}}, nil)
	if err != nil {
		return err
	}
	return f.root.Patch([]byte(patch))
}

// editFile applies change to the server file at path under a file lock, and writes it with mode 0600.
func editFile(path string, change func(*file) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // Preserve a symbolic link, such as one into a dotfiles repository.
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	f, err := readFile(path)
	if err != nil {
		return err
	}
	if err := change(f); err != nil {
		return err
	}
	var text bytes.Buffer
	if err := json.Indent(&text, f.root.Pack(), "", "  "); err != nil { // It has comments.
		f.root.Format()
		text.Write(f.root.Pack())
	}
	return atomicwriter.WriteFile(path, append(bytes.TrimSpace(text.Bytes()), '\n'), 0o600)
}
