package clients

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

func TestMCPClient(t *testing.T) {
	t.Parallel()
	b := newBrand(t, modeltest.ToolCallReply("fs_read", `{"path":"notes.txt"}`), modeltest.TextReply("You need to buy milk."))
	skillDir := filepath.Join(b.workspace, ".agents", "skills", "shop")
	assertNoError(t, os.MkdirAll(skillDir, 0o700))
	assertNoError(t, os.WriteFile(filepath.Join(skillDir, "SKILL.md"), []byte("---\nname: shop\ndescription: Buys things.\n---\nCompare prices.\n"), 0o600))
	b.runScript(t, "@modelcontextprotocol/sdk", "mcp.mjs")
	if result := b.model.LastRequest().LastMessage().Text; !strings.Contains(result, "buy milk") {
		t.Errorf("the model received the result %q, expected the content of notes.txt", result)
	}
}
