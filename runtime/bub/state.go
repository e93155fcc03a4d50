package bub

import (
	"maps"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/tape"
)

// State is the data that the stages of one turn share. The kernel sets its fields before the
// turn starts. Plugins store their own values in it with a [Key].
type State struct {
	// Message is the inbound message that started the turn.
	Message *Envelope
	Session SessionID
	// Workspace is the turn's working directory: [Envelope.Workspace], or else the
	// process's. It is an absolute path with symbolic links resolved.
	Workspace string
	Tape      *tape.Tape
	// AllowedTools and AllowedSkills, if not nil, restrict the turn to the listed names.
	AllowedTools, AllowedSkills []string
	// Clock is the turn's source of time. Read it with [State.Now].
	Clock func() time.Time

	mu      sync.Mutex
	values  map[*string]any
	notices []string
	// original is the State that this one was cloned from, or nil.
	original *State
}

// Now returns the time of s.Clock, or the system time if s.Clock is nil.
func (s *State) Now() time.Time {
	if s.Clock == nil {
		return time.Now()
	}
	return s.Clock()
}

// Root returns the turn's own State: s, or for a subagent the State that all clones derive from.
func (s *State) Root() *State {
	for s.original != nil {
		s = s.original
	}
	return s
}

// AddNotice queues a status message for the user. The kernel emits it as an [EventNotice] before
// the turn's next event. Tools and hooks may call it from any goroutine.
func (s *State) AddNotice(text string) {
	s = s.Root()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notices = append(s.notices, text)
}

// TakeNotices removes and returns the notices that were added to s or to its clones.
func (s *State) TakeNotices() (notices []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	notices, s.notices = s.notices, nil
	return notices
}

// Clone returns a shallow copy of s for a subagent. Setting a [Key] in either State does not
// affect the other.
func (s *State) Clone() *State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &State{
		Message: s.Message, Session: s.Session, Workspace: s.Workspace, Tape: s.Tape,
		AllowedTools: s.AllowedTools, AllowedSkills: s.AllowedSkills,
		Clock: s.Clock, original: s,
		values: maps.Clone(s.values),
	}
}

// A Key identifies a value of type T in a [State]. Its methods are safe for concurrent use.
type Key[T any] struct{ name *string }

// NewKey returns a Key that is distinct from every other, even one of the same name. name is
// used only by [Key.String].
func NewKey[T any](name string) Key[T] { return Key[T]{&name} }

// String returns the name that was passed to [NewKey].
func (k Key[T]) String() string { return *k.name }

// Get returns k's value in s, and whether it has been set.
func (k Key[T]) Get(s *State) (T, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, set := s.values[k.name]
	value, _ := stored.(T) // A nil interface value is stored as nil.
	return value, set
}

// Set stores value as k's value in s.
func (k Key[T]) Set(s *State, value T) { k.Update(s, func(T) T { return value }) }

// Update atomically replaces k's value in s with the result of change, and returns the new
// value. change runs while s is locked, so it must not use s.
func (k Key[T]) Update(s *State, change func(T) T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[*string]any{}
	}
	old, _ := s.values[k.name].(T)
	value := change(old)
	s.values[k.name] = value
	return value
}
