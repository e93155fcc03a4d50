package notices

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/licensecheck"
	"github.com/moby/sys/atomicwriter"
)

// An Identifier recognizes licence texts. It is safe for concurrent use.
type Identifier struct {
	// CacheDir, unless empty, stores the results by the hash of the text. A process's first scan takes about 2 s,
	// because licensecheck compiles its patterns then.
	CacheDir string
}

// ListLicenses returns the sorted SPDX identifiers of the licences in c's licence files.
func (i Identifier) ListLicenses(c Component) []string {
	var ids []string
	for _, f := range c.Files {
		if IsLicenseFile(f.Path) {
			ids = append(ids, i.scanWithCache(f.Text)...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (i Identifier) scanWithCache(text string) []string {
	if i.CacheDir == "" {
		return scanText(text)
	}
	path := filepath.Join(i.CacheDir, fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
	if cached, err := os.ReadFile(path); err == nil {
		return strings.Fields(string(cached))
	}
	ids := scanText(text)
	if os.MkdirAll(i.CacheDir, 0o700) == nil {
		_ = atomicwriter.WriteFile(path, []byte(strings.Join(ids, "\n")), 0o600) // After a failure, the next release scans again.
	}
	return ids
}

func scanText(text string) (ids []string) {
	// licensecheck defines these identifiers itself. SPDX, and therefore CycloneDX, does not have them.
	nonSPDX := strings.Fields("Anti996 BSD-1-Clause-Clear BSD-3-Clause-NoTrademark CC-BY-NC-SA-3.0-US CommonsClause GooglePatentClause GooglePatentsFile GPL-2.0-or-3.0 MIT-NoAd Prosperity-3.0.0")
	for _, match := range licensecheck.Scan([]byte(text)).Match {
		if !slices.Contains(nonSPDX, match.ID) {
			ids = append(ids, match.ID)
		}
	}
	return ids
}
