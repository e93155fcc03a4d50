package websearch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// maxTextLength limits each title, excerpt and answer, in code points. Ollama returns whole pages.
const maxTextLength = 1000

// A searchResponse is the union of the providers' response bodies.
type searchResponse struct {
	// Results is set by Ollama and SearXNG, and Data by Jina.
	Results []searchResult `json:"results"`
	Data    []searchResult `json:"data"`

	// The remaining fields are set only by SearXNG.
	Answers     []answer       `json:"answers"`
	Infoboxes   []searchResult `json:"infoboxes"`
	Suggestions []string       `json:"suggestions"`
	// FailedEngines holds pairs of an engine's name and its error.
	FailedEngines [][]string `json:"unresponsive_engines"`
}

type searchResult struct {
	Title         string `json:"title"`
	InfoboxTitle  string `json:"infobox"`
	URL           string `json:"url"`
	Content       string `json:"content"`
	Description   string `json:"description"`
	PublishedDate string `json:"publishedDate"`
}

// An answer is a direct answer from SearXNG, which encodes it as a string or as an object, depending on its version.
type answer struct {
	Text string `json:"answer"`
}

func (a *answer) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &a.Text) == nil {
		return nil
	}
	type object answer
	return json.Unmarshal(data, (*object)(a))
}

// formatText returns the response as text for the model, with at most maxResults items of each kind.
func (r *searchResponse) formatText(maxResults int) string {
	var lines []string
	for _, a := range takeFirst(r.Answers, maxResults) {
		if a.Text != "" {
			lines = append(lines, "Answer: "+compactText(a.Text))
		}
	}
	for _, box := range takeFirst(r.Infoboxes, maxResults) {
		lines = append(lines, compactText(box.InfoboxTitle+": "+box.Content))
	}
	for i, result := range takeFirst(slices.Concat(r.Results, r.Data), maxResults) {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, cmp.Or(compactText(result.Title), "(untitled)")))
		for _, detail := range []string{result.URL, result.PublishedDate, cmp.Or(result.Content, result.Description)} {
			if detail = compactText(detail); detail != "" {
				lines = append(lines, "   "+detail)
			}
		}
	}
	if len(lines) == 0 {
		lines = append(lines, "No results.")
		for _, failure := range takeFirst(r.FailedEngines, maxResults) {
			lines = append(lines, "Failed engine: "+compactText(strings.Join(failure, ": ")))
		}
	}
	if len(r.Suggestions) > 0 {
		lines = append(lines, "Related queries: "+compactText(strings.Join(r.Suggestions, "; ")))
	}
	return strings.Join(lines, "\n")
}

func takeFirst[T any](items []T, count int) []T { return items[:min(len(items), count)] }

// compactText collapses the whitespace in text and truncates it to maxTextLength.
func compactText(text string) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > maxTextLength {
		return string(runes[:maxTextLength]) + "…"
	}
	return string(runes)
}
