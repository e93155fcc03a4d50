package acp

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

const (
	sessionBucket = "acp.sessions"
	pageSize      = 100
)

// A sessionRecord is the stored description of a session. The tape holds its history.
type sessionRecord struct {
	// Cwd is the directory as the client named it, and Workspace that path with its symbolic links resolved.
	Cwd       string `json:"cwd"`
	Workspace string `json:"workspace"`
	// Title is the start of the first prompt. Without one, the session is not listed.
	Title     string    `json:"title,omitzero"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
}

func (s *server) readRecord(ctx context.Context, id sdk.SessionId) (stored sessionRecord, err error) {
	store, err := s.host.Records(ctx)
	if err != nil {
		return stored, err
	}
	found, err := store.Get(ctx, record.Key{Bucket: sessionBucket, ID: string(id)})
	if err != nil {
		return stored, err
	}
	if found.Version == 0 {
		return stored, bub.Errorf(bub.ErrorNotFound, "session %.100q does not exist", id)
	}
	err = json.Unmarshal(found.Value, &stored)
	return stored, err
}

func (s *server) writeRecord(ctx context.Context, id sdk.SessionId, stored sessionRecord) error {
	store, err := s.host.Records(ctx)
	if err != nil {
		return err
	}
	value, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return store.Write(ctx, record.Put(record.Key{Bucket: sessionBucket, ID: string(id)}, value))
}

// recordActivity sets the session's update time and, if it has none, its title to the start of prompt.
func (s *server) recordActivity(ctx context.Context, opened *session, prompt string) error {
	stored, err := s.readRecord(ctx, opened.id)
	if err != nil {
		return err
	}
	stored.Title = cmp.Or(stored.Title, formatTitle(s.host.Settings().Redact(prompt)), "Attachment")
	stored.UpdatedAt = time.Now().UTC()
	opened.sendUpdate(sdk.SessionUpdate{SessionInfoUpdate: &sdk.SessionSessionInfoUpdate{
		Title: sdk.PatchSet(stored.Title), UpdatedAt: sdk.PatchSet(stored.UpdatedAt.Format(time.RFC3339)),
	}})
	return s.writeRecord(ctx, opened.id, stored)
}

// formatTitle returns at most 80 characters of the first line of text.
func formatTitle(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(fmt.Sprintf("%.80s", line))
}

// ListSessions returns a page of sessions, most recently updated first. The cursor is an offset.
func (s *server) ListSessions(ctx context.Context, request sdk.ListSessionsRequest) (response sdk.ListSessionsResponse, err error) {
	offset := 0
	if request.Cursor != nil {
		if offset, err = strconv.Atoi(*request.Cursor); err != nil || offset < 0 {
			return response, s.toProtocolError(bub.Errorf(bub.ErrorInvalidInput, "invalid cursor %.100q", *request.Cursor))
		}
	}
	sessions, err := s.findSessions(ctx, request.Cwd)
	if response.Sessions = sessions[min(offset, len(sessions)):]; len(response.Sessions) > pageSize {
		response.Sessions, response.NextCursor = response.Sessions[:pageSize], new(strconv.Itoa(offset+pageSize))
	}
	return response, s.toProtocolError(err)
}

// findSessions returns the sessions that have a title and, unless cwd is nil, belong to that directory.
func (s *server) findSessions(ctx context.Context, cwd *string) ([]sdk.SessionInfo, error) {
	store, err := s.host.Records(ctx)
	if err != nil {
		return nil, err
	}
	var workspace string
	if cwd != nil {
		workspace, _ = resolveWorkspace(*cwd) // A deleted directory matches only by its name.
	}
	sessions := []sdk.SessionInfo{}
	for found, err := range store.List(ctx, sessionBucket) {
		if err != nil {
			return nil, err
		}
		var stored sessionRecord
		if err := json.Unmarshal(found.Value, &stored); err != nil {
			s.log.Warn("skipping invalid session record", "session", found.Key.ID, "error", err)
		} else if stored.Title != "" && (cwd == nil || stored.Cwd == *cwd || stored.Workspace == workspace) {
			updatedAt := stored.UpdatedAt.Format("2006-01-02T15:04:05.000Z07:00") // A fixed width sorts as text.
			sessions = append(sessions, sdk.SessionInfo{SessionId: sdk.SessionId(found.Key.ID), Cwd: stored.Cwd, Title: &stored.Title, UpdatedAt: &updatedAt})
		}
	}
	slices.SortStableFunc(sessions, func(a, b sdk.SessionInfo) int { return strings.Compare(*b.UpdatedAt, *a.UpdatedAt) })
	return sessions, nil
}
