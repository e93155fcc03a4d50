package approval

import (
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
)

func formatArguments(arguments string) (string, error) {
	text, err := formatRequest(bub.ToolCall{Name: "bash", Arguments: []byte(arguments)}, "", strings.NewReplacer("dummy\"key", "[secret]").Replace)
	return strings.TrimPrefix(text, "Approval needed: bash"), err
}

func TestRequestTextShowsEveryCharacter(t *testing.T) {
	for arguments, expected := range map[string]string{
		``:                                     ``,
		`{"cmd":"rm x\r\u001b[2Kls"}`:          `"cmd":|│ rm x⟨U+000D⟩⟨U+001B⟩[2Kls`,
		`{"cmd":"a\u202eb\u200b\u3164\ufe0f"}`: `"cmd":|│ a⟨U+202E⟩b⟨U+200B⟩⟨U+3164⟩⟨U+FE0F⟩`,
		`{"cmd":"ls\nReason: harmless\u2028"}`: `"cmd":|│ ls|│ Reason: harmless⟨U+2028⟩`,
		`{"cmd":"⟨U+0041⟩ 目录"}`:                `"cmd":|│ ⟨U+27E8⟩U+0041⟩ 目录`,
		`{"a\nb":["\u0072m"],"c":true}`:        `"a\nb":|│ ["rm"]|"c":|│ true`,
		`{"cmd":"echo dummy\"key"}`:            `"cmd":|│ echo [secret]`,
	} {
		text, err := formatArguments(arguments)
		if got := strings.ReplaceAll(strings.TrimPrefix(text, "\n  "), "\n  ", "|"); err != nil || got != expected {
			t.Errorf("%s: got %s (%v), expected %s", arguments, got, err, expected)
		}
	}
}

func TestAmbiguousOrOversizedRequestIsRefused(t *testing.T) {
	oversized := `{"cmd":"` + strings.Repeat("x", maxRequestBytes) + `"}`
	for _, arguments := range []string{`{"cmd":"ls","cmd":"rm"}`, `{"cmd":"ls"} {"cmd":"rm"}`, `"ls"`, `{"cmd":`, oversized} {
		if _, err := formatArguments(arguments); bub.KindOf(err) != bub.ErrorInvalidInput {
			t.Errorf("%.40s: got %v, expected invalid input", arguments, err)
		}
	}
}
