package sessions

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// maxFirstMessageBytes limits [Summary.FirstMessage].
const maxFirstMessageBytes = 400

// A Summary describes a stored session.
type Summary struct {
	Label
	TapeName string
	// UpdatedAt is the date of the last entry, or zero if that is not in RFC 3339 format.
	UpdatedAt time.Time
	// FirstMessage is the start of the first user message, on one line.
	FirstMessage string
}

// IsSessionTape reports whether the tape name is neither a sidecar nor an archive.
func IsSessionTape(name string) bool {
	return !strings.Contains(name, tape.Sidecar{}.Of("")) && !strings.HasSuffix(name, ".bak")
}

// IsValidTapeName reports whether name is a tape name that no store can interpret as a path.
func IsValidTapeName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(`/\:`, r) })
}

// FindTape returns the name of the non-empty tape that sessionOrName identifies: a session of workspace, or any tape.
func FindTape(ctx context.Context, store tape.Store, workspace, sessionOrName string) (string, error) {
	candidates := []string{tape.Name(store, workspace, sessionOrName)}
	if IsValidTapeName(sessionOrName) {
		candidates = append(candidates, sessionOrName)
	}
	for _, name := range candidates {
		if first, err := tape.Collect(store.Read(ctx, name, tape.Query{Limit: 1})); err != nil || len(first) > 0 {
			return name, err
		}
	}
	return "", bub.Errorf(bub.ErrorNotFound, "%q is neither a tape nor a session of this workspace; 'tape sessions' and 'tape list' show them", sessionOrName)
}

// List returns the sessions in store that have a user message, most recently updated first. If filter is not nil,
// it selects them by TapeName and Label. A local store's tapes of workspace are labelled with workspace, even if
// they were imported. The error is that of the first unreadable tape, and the other sessions are still returned.
func List(ctx context.Context, store tape.Store, workspace string, filter func(Summary) bool) (summaries []Summary, firstErr error) {
	names, err := tape.Collect(store.List(ctx))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !IsSessionTape(name) }) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		s := Summary{Label: ReadLabel(ctx, store, name), TapeName: name}
		if !IsShared(store, workspace) && strings.HasPrefix(name, store.Scope(workspace)+"__") {
			s.Workspace = workspace
		}
		if filter != nil && !filter(s) {
			continue
		}
		if err := s.readDetails(ctx, store); err == nil && s.FirstMessage != "" {
			summaries = append(summaries, s)
		} else if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("cannot read the tape %s: %w", name, err)
		}
	}
	slices.SortStableFunc(summaries, func(a, b Summary) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return summaries, firstErr
}

// readDetails sets FirstMessage and UpdatedAt.
func (s *Summary) readDetails(ctx context.Context, store tape.Store) error {
	for m, err := range ReadMessages(ctx, store, s.TapeName, tape.Query{}) {
		if err != nil {
			return err
		}
		if m.Role == bub.RoleUser && !transcript.IsCommandReport(m) {
			text := GetTypedText(m)
			s.FirstMessage = strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), maxFirstMessageBytes)], "")), " ")
			break
		}
	}
	var date string
	for e, err := range store.Read(ctx, s.TapeName, tape.Query{FromLastAnchor: true}) {
		if err != nil {
			return err
		}
		date = e.Date
	}
	s.UpdatedAt, _ = time.Parse(time.RFC3339, date)
	return nil
}

// FormatDate returns UpdatedAt in local time, to the minute.
func (s Summary) FormatDate() string { return s.UpdatedAt.Local().Format("2006-01-02 15:04") }
