package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

const (
	maxAnchorsShown = 20
	maxMatches      = 200
	// excerptBytes is the number of bytes shown on each side of a match.
	excerptBytes = 500
	// searchHeading starts a search result, so that later searches can skip it.
	searchHeading = "[tape.search]"
)

// GetTapeInfo reports the length of this conversation's tape, and the token usage of the last request.
//
//bub:tool tape.info readonly
func (p *Plugin) GetTapeInfo(ctx context.Context, state *bub.State) (string, error) {
	var entryCount, anchorCount, sinceAnchor int
	var anchor, run tape.Entry
	for e, err := range state.Tape.Read(ctx, tape.Query{}) {
		if err != nil {
			return "", err
		}
		entryCount++
		sinceAnchor++
		if e.Kind == tape.KindAnchor {
			anchorCount, sinceAnchor, anchor = anchorCount+1, 0, e
		} else if e.Kind == tape.KindEvent && bytes.Contains(e.Payload, []byte(`"total_tokens"`)) && e.Name() == "run" {
			run = e
		}
	}

	tokens, hitRate := "none", "none"
	var last runPayload
	if json.Unmarshal(run.Payload, &last) == nil {
		usage := last.Data.Usage
		tokens = fmt.Sprint(usage.Total)
		if usage.Input > 0 {
			hitRate = fmt.Sprintf("%.2f%%", 100*float64(usage.Details.Cached)/float64(usage.Input))
		}
	}
	return fmt.Sprintf("name: %s\nentries: %d\nanchors: %d\nlast_anchor: %s\nentries_since_last_anchor: %d\n"+
		"last_token_usage: %s\nlast_token_cache_hit_rate: %s",
		state.Tape.Name(), entryCount, anchorCount, cmp.Or(anchor.Name(), "none"), sinceAnchor, tokens, hitRate), nil
}

// ListAnchors lists the latest handoffs of this conversation, oldest first.
//
//bub:tool tape.anchors readonly
func (p *Plugin) ListAnchors(ctx context.Context, state *bub.State) (string, error) {
	anchors, _, err := readLatestEntries(ctx, state.Tape, tape.Query{Kinds: []tape.Kind{tape.KindAnchor}}, maxAnchorsShown)
	if err != nil {
		return "", err
	}
	lines := make([]string, len(anchors))
	for i, e := range anchors {
		lines[i] = "- " + e.Name()
	}
	return cmp.Or(strings.Join(lines, "\n"), "no anchors"), nil
}

// SearchArgs are the arguments of tape.search.
type SearchArgs struct {
	// Query is the literal text to find, ignoring case.
	Query string `json:"query"`
	// Limit is the number of latest matches to show, at most 200.
	Limit int `json:"limit" default:"20"`
	// Start is the earliest date or time, in ISO 8601; UTC by default.
	Start string `json:"start,omitempty"`
	// End is the latest date or time, in the same format.
	End string `json:"end,omitempty"`
	// Kinds are the entry kinds to search: message, tool_call, tool_result, anchor, event, error, system. By
	// default, message and tool_result.
	Kinds []string `json:"kinds,omitempty"`
}

// SearchTape finds text in this conversation's whole tape, including entries before handoffs.
//
//bub:tool tape.search readonly
func (p *Plugin) SearchTape(ctx context.Context, state *bub.State, in SearchArgs) (string, error) {
	query, err := in.buildQuery()
	if err != nil {
		return "", err
	}
	matches, total, err := readLatestEntries(ctx, state.Tape, query, min(in.Limit, maxMatches))
	if err != nil {
		return "", err
	}
	var result strings.Builder
	fmt.Fprintf(&result, "%s matches: %d", searchHeading, total)
	if total > len(matches) {
		fmt.Fprintf(&result, ", of which the latest %d follow", len(matches))
	}
	for _, e := range matches {
		fmt.Fprintf(&result, "\n\n#%d %s %s\n%s", e.ID, e.Date, e.Kind, extractExcerpt(e.Text(), in.Query))
	}
	return result.String(), nil
}

func (in SearchArgs) buildQuery() (tape.Query, error) {
	q := tape.Query{Text: in.Query}
	if in.Limit < 1 {
		return q, bub.Errorf(bub.ErrorInvalidInput, "limit is %d; it must be 1 or more", in.Limit)
	}
	for _, kind := range in.Kinds {
		q.Kinds = append(q.Kinds, tape.Kind(kind))
	}
	if q.Kinds == nil {
		q.Kinds = []tape.Kind{tape.KindMessage, tape.KindToolResult}
	}
	var err error
	if q.Since, _, err = parsePeriod(in.Start); err != nil {
		return q, err
	}
	_, q.Until, err = parsePeriod(in.End)
	return q, err
}

// parsePeriod returns the first and last timestamps, in [tape.DateLayout], of the day, minute or second that text
// denotes.
func parsePeriod(text string) (first, last string, err error) {
	if text == "" {
		return "", "", nil
	}
	for _, form := range []struct {
		layout string
		length time.Duration
	}{
		{time.DateOnly, 24 * time.Hour},
		{"2006-01-02T15:04", time.Minute},
		{"2006-01-02T15:04:05", time.Second},
		{time.RFC3339, time.Second},
	} {
		if t, err := time.Parse(form.layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t.UTC().Format(tape.DateLayout), t.Add(form.length - time.Microsecond).UTC().Format(tape.DateLayout), nil
		}
	}
	return "", "", bub.Errorf(bub.ErrorInvalidInput, "invalid date %q; expected a format such as 2025-01-31 or 2025-01-31T14:30:00Z", text)
}

// readLatestEntries returns the last n entries that match q, and the total number of matches, in O(n) memory. It
// skips the results of earlier searches, and the copies that compaction wrote.
func readLatestEntries(ctx context.Context, t *tape.Tape, q tape.Query, n int) (entries []tape.Entry, total int, err error) {
	for e, err := range t.Read(ctx, q) {
		if err != nil {
			return nil, 0, err
		}
		if transcript.IsCopy(e) {
			continue
		}
		if e.Kind == tape.KindToolResult && bytes.Contains(e.Payload, []byte(searchHeading)) {
			if e = removeSearchResults(e); !q.Match(e) {
				continue
			}
		}
		if len(entries) == n {
			entries = slices.Delete(entries, 0, 1)
		}
		entries, total = append(entries, e), total+1
	}
	return entries, total, nil
}

// removeSearchResults returns e with only the results of the other tools in its step.
func removeSearchResults(e tape.Entry) tape.Entry {
	var payload struct{ Results []string }
	if json.Unmarshal(e.Payload, &payload) == nil {
		others := slices.DeleteFunc(payload.Results, func(result string) bool { return strings.Contains(result, searchHeading) })
		e.Payload = transcript.NewResultsEntry(others...).Payload
	}
	return e
}

// extractExcerpt returns the text around the first match of query.
func extractExcerpt(text, query string) string {
	index := tape.NewTextMatcher(query).FindOffset(text)
	from, to := alignToRuneStart(text, index-excerptBytes), alignToRuneStart(text, index+len(query)+excerptBytes)
	excerpt := text[from:to]
	if from > 0 {
		excerpt = "…" + excerpt
	}
	if to < len(text) {
		excerpt += "…"
	}
	return excerpt
}
