package buildcache

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/bubgen/bubgen/gen/internal/files"
)

// A Memo stores values that depend only on their key, on bubgen's executable and on fixed inputs.
// Errors are ignored, since they only cause a cache miss.
type Memo[Key, Value any] struct{ dir string }

// NewMemo returns the memo in the directory dir for inputs.
func NewMemo[Key, Value any](dir string, inputs ...[]byte) Memo[Key, Value] {
	d := newDigest()
	d.addExecutable()
	for _, input := range inputs {
		d.addBytes("", input)
	}
	if d.err != nil {
		return Memo[Key, Value]{}
	}
	return Memo[Key, Value]{filepath.Join(dir, d.String()[:32])}
}

// Load returns the value of key, if one is stored.
func (m Memo[Key, Value]) Load(key Key) (value Value, ok bool) {
	data, err := os.ReadFile(m.getPath(key))
	ok = m.dir != "" && err == nil && json.Unmarshal(data, &value) == nil
	return value, ok
}

// Save stores value under key.
func (m Memo[Key, Value]) Save(key Key, value Value) {
	if data, err := json.Marshal(value); err == nil && m.dir != "" {
		_, _ = files.Set{m.getPath(key): data}.Apply()
	}
}

func (m Memo[Key, Value]) getPath(key Key) string {
	d := newDigest()
	d.addJSON(key)
	return filepath.Join(m.dir, d.String()[:32]+".json")
}
