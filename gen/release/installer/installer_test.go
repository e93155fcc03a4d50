package installer

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/release/archive"
)

func requirePrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
}

// writeScripts writes the installers of r to a new directory, and returns that.
func writeScripts(t *testing.T, r Release) string {
	t.Helper()
	dir := t.TempDir()
	for _, script := range ListScripts(r) {
		var text bytes.Buffer
		if err := script.Write(&text); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, script.FileName), text.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestShellInstallerVerifiesArchiveBeforeReplacing(t *testing.T) {
	requirePrograms(t, "sh", "curl", "shellcheck")
	buildArchive := func(content string) *[]byte {
		var data bytes.Buffer
		if err := archive.WriteTarGz(&data, archive.Entry{Name: "acme", Mode: 0o755, Data: []byte(content)}); err != nil {
			t.Fatal(err)
		}
		return new(data.Bytes())
	}
	const hostilePath = "/it's/$(false)/`false`/[1-2]"
	var served atomic.Pointer[[]byte]
	served.Store(buildArchive("released"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != hostilePath+"/1.0+7/acme_1.0+7.tar.gz" {
			t.Errorf("unexpected request for %s", r.URL)
		}
		_, _ = w.Write(*served.Load())
	}))
	defer server.Close()
	scripts := writeScripts(t, Release{Name: "acme", Version: "1.0+7", BaseURL: server.URL + hostilePath + "/{version}/", Archives: []Archive{
		{manifest.Target{OS: runtime.GOOS, Arch: runtime.GOARCH}, "acme_1.0+7.tar.gz", fmt.Sprintf("%x", sha256.Sum256(*served.Load()))},
	}})
	script, dir := filepath.Join(scripts, "acme_install.sh"), filepath.Join(t.TempDir(), "my programs")
	if output, err := exec.Command("shellcheck", script).CombinedOutput(); err != nil {
		t.Errorf("shellcheck: %v\n%s", err, output)
	}

	install := func(expectedOutput string, expectSuccess bool) {
		t.Helper()
		cmd := exec.Command("sh", script)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "INSTALL_DIR=" + dir}
		output, err := cmd.CombinedOutput()
		installed, _ := os.ReadFile(filepath.Join(dir, "acme"))
		entries, _ := os.ReadDir(dir)
		if (err == nil) != expectSuccess || !strings.Contains(string(output), expectedOutput) || string(installed) != "released" || len(entries) != 1 {
			t.Errorf("got %v, %s, and installed %q among %v; expected %q", err, output, installed, entries, expectedOutput)
		}
	}
	install("Installed acme 1.0+7 as "+dir, true)
	served.Store(buildArchive("tampered"))
	install("checksum mismatch", false)
}

func TestFormulaAndPowerShellQuoteManifestText(t *testing.T) {
	r := Release{Name: "Acme-bot", Version: "1", Description: "It's #{1}\\\nsafe", BaseURL: "https://example.com/o'neil/{name}"}
	for _, target := range manifest.ReleaseTargets() {
		r.Archives = append(r.Archives, Archive{target, target.OS + target.Arch, "00"})
	}
	dir := writeScripts(t, r)
	for name, parts := range map[string][]string{
		"Acme-bot.rb":          {"class AcmeBot < Formula", `desc 'It\'s #{1}\\ safe'`, "OS.mac? && Hardware::CPU.arm?\n    url 'https://example.com/o\\'neil/Acme-bot/darwinarm64'"},
		"Acme-bot_install.ps1": {`'arm64' = @{ Url = 'https://example.com/o''neil/Acme-bot/windowsarm64'; Sha256 = '00' }`},
	} {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		for _, part := range parts {
			if !strings.Contains(string(text), part) {
				t.Errorf("%s lacks %s:\n%s", name, part, text)
			}
		}
	}
	r.Archives = r.Archives[len(r.Archives)-1:]
	if scripts := ListScripts(r); len(scripts) != 1 || scripts[0].FileName != "Acme-bot_install.ps1" {
		t.Errorf("a Windows-only release has the installers %v", scripts)
	}
}
