package pack

import "github.com/bubgen/bubgen/gen/diag"

// A SourceCache reads each source once for all brands and targets. The zero value is an empty cache.
type SourceCache struct{ sources map[diag.Pos]*Source }

// ReadDir calls the function [ReadDir], and caches the result by entryPos.
func (s *SourceCache) ReadDir(root string, entryPos diag.Pos) *Source {
	return s.getOrRead(entryPos, func() *Source { return ReadDir(root, entryPos) })
}

// ReadEmbedded calls the function [ReadEmbedded], and caches the result by variablePos.
func (s *SourceCache) ReadEmbedded(paths []string, variablePos diag.Pos) *Source {
	return s.getOrRead(variablePos, func() *Source { return ReadEmbedded(paths, variablePos) })
}

func (s *SourceCache) getOrRead(key diag.Pos, read func() *Source) *Source {
	if s.sources == nil {
		s.sources = map[diag.Pos]*Source{}
	}
	if s.sources[key] == nil {
		s.sources[key] = read()
	}
	return s.sources[key]
}
