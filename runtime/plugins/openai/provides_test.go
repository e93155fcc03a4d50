package openai

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestProvidesDirectiveListsEveryService(t *testing.T) {
	source, err := os.ReadFile("openai.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := strings.Fields(string(regexp.MustCompile(`//bub:provides (.*)`).FindSubmatch(source)[1]))
	if expected := slices.Sorted(maps.Keys(listServices())); !slices.Equal(slices.Sorted(slices.Values(declared)), expected) {
		t.Errorf("//bub:provides lists %q, expected %q", declared, expected)
	}
}
