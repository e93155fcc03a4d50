package settings

import (
	"errors"
	"strings"
)

// An Error describes one invalid part of a setting's value. It never contains a secret.
type Error struct {
	// Path is the sequence of keys and indexes from the setting to the invalid part.
	Path []string
	// Problem describes the error. Fix, if not empty, tells the user how to correct it.
	Problem, Fix string
}

func (e *Error) Error() string {
	text := e.Problem
	if len(e.Path) > 0 {
		text = strings.Join(e.Path, ".") + ": " + text
	}
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}

// prependKey returns a copy of e whose Path starts with the setting's key.
func (e *Error) prependKey(key string) *Error {
	return &Error{Path: append([]string{key}, e.Path...), Problem: e.Problem, Fix: e.Fix}
}

func joinErrors(settingErrors []*Error) error {
	errs := make([]error, len(settingErrors))
	for i, e := range settingErrors {
		errs[i] = e
	}
	return errors.Join(errs...)
}
