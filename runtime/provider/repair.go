package provider

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A repairSet records the repairs that do not depend on the conversation, so that later requests start with them.
type repairSet struct {
	requestedEffort, acceptedEffort string
	alternateRoles                  bool
	rejectedTools                   []string
}

// applyTo applies the repairs to r. s may be nil.
func (s *repairSet) applyTo(r *Request) {
	if s == nil {
		return
	}
	if r.Effort == s.requestedEffort {
		r.Effort = s.acceptedEffort
	}
	r.AlternateRoles, r.rejectedTools = s.alternateRoles, s.rejectedTools
}

// replaceEffort replaces an extreme reasoning effort with the nearest common one, and that with the model's default.
func replaceEffort(r Request) *Request {
	if r.Effort == "" {
		return nil
	}
	r.Effort = map[string]string{"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}[r.Effort]
	return &r
}

func enableRoleAlternation(r Request) *Request {
	if r.AlternateRoles {
		return nil
	}
	r.AlternateRoles = true
	return &r
}

// dropOpaqueData removes the opaque data of all messages.
func dropOpaqueData(r Request) *Request {
	if !slices.ContainsFunc(r.Messages, func(m Message) bool { return len(m.opaqueParts) > 0 }) {
		return nil
	}
	r.Messages, r.restart = slices.Clone(r.Messages), true
	clearOpaqueData(r.Messages)
	return &r
}

func (r *Request) hasMedia() bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return HasMedia(m.Content) })
}

// dropEarlierMedia replaces media with text, except in a final user message, whose sender must get the error.
func dropEarlierMedia(r Request) (repaired *Request) {
	r.Messages = slices.Clone(r.Messages)
	for i, m := range r.Messages {
		if !HasMedia(m.Content) || i == len(r.Messages)-1 && m.Role == bub.RoleUser {
			continue
		}
		textOnly := *m.Message
		textOnly.Content = make(bub.Prompt, len(m.Content))
		for j, part := range m.Content {
			textOnly.Content[j].Text = FormatAsText(part)
		}
		repaired, r.Messages[i].Message = &r, &textOnly
	}
	return repaired
}

// hideRejectedTool moves the tool that f identifies, by its index or by its quoted name, behind the dispatcher.
func (f *Failure) hideRejectedTool(r Request) *Request {
	declared := slices.DeleteFunc(slices.Clone(r.Tools), r.isRejectedTool)
	index := slices.IndexFunc(declared, func(t bub.Tool) bool { return strings.Contains(f.Message, "function '"+t.Name+"'") })
	// Gemini's path has two indexes: tools[0].function_declarations[N].
	match := regexp.MustCompile(`\b(?:tools\[0\]\.function_declarations|tools)[.\[](\d{1,5})`).FindStringSubmatch(f.Message + " " + f.code)
	if index < 0 && match != nil {
		index, _ = strconv.Atoi(match[1]) // The group has at most five digits.
	}
	if index < 0 || index >= len(declared) {
		return nil
	}
	r.rejectedTools = append(slices.Clip(r.rejectedTools), declared[index].Name)
	return &r
}

func (r *Request) isRejectedTool(t bub.Tool) bool { return slices.Contains(r.rejectedTools, t.Name) }
