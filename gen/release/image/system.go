package image

import (
	"archive/zip"
	"encoding/pem"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/bubgen/bubgen/gen/release/archive"
	"github.com/bubgen/bubgen/gen/release/notices"
)

// The directories in an image.
const (
	binDir       = "/usr/local/bin"
	documentDir  = "/usr/share/doc"
	homeDir      = "/data"
	workspaceDir = "/workspace"
	tempDir      = "/tmp"
	userDir      = "/home/nonroot"
)

// userID is the UID of "nonroot" in distroless images.
const userID = 65532

// buildSystemEntries returns the directories, accounts, CA roots and time zones that an agent needs. It reads
// nothing from the host's /etc, which differs between machines and may hold private roots.
func buildSystemEntries(goroot string, hasBase bool) ([]archive.Entry, error) {
	entries := []archive.Entry{
		{Name: homeDir + "/", Mode: 0o700, Owner: userID},
		{Name: workspaceDir + "/", Mode: 0o755, Owner: userID},
		{Name: userDir + "/", Mode: 0o755, Owner: userID},
		{Name: tempDir + "/", Mode: 0o1777},
	}
	// Go searches these paths after the usual ones, so a base image's own files take precedence.
	roots, zones := "/etc/pki/tls/cacert.pem", "/etc/zoneinfo"
	if !hasBase {
		roots, zones = "/etc/ssl/certs/ca-certificates.crt", "/usr/share/zoneinfo"
		entries = append(entries,
			archive.Entry{Name: "/etc/passwd", Mode: 0o644, Data: fmt.Appendf(nil, "root:x:0:0::/:/sbin/nologin\nnonroot:x:%[1]d:%[1]d::%s:/sbin/nologin\n", userID, userDir)},
			archive.Entry{Name: "/etc/group", Mode: 0o644, Data: fmt.Appendf(nil, "root:x:0:\nnonroot:x:%d:\n", userID)},
		)
	}
	zoneEntries, err := readTimeZones(goroot, zones)
	if err != nil {
		return nil, fmt.Errorf("reading time zones for the image from the Go toolchain: %w; use a toolchain from https://go.dev/dl", err)
	}
	return append(append(entries, zoneEntries...), archive.Entry{Name: roots, Mode: 0o644, Data: encodeCARoots()}), nil
}

// GetDataNotice returns the notice for the third-party data that [buildSystemEntries] adds to an image.
func GetDataNotice() notices.Component {
	return notices.Component{Title: "the data files of this image", Files: []notices.File{{
		Path: "CA certificates and time zones",
		Text: "The CA certificates come from Mozilla's NSS root store, which is available under the Mozilla Public\n" +
			"License 2.0 (https://mozilla.org/MPL/2.0/). The IANA time zone database is in the public domain.",
	}}}
}

// encodeCARoots returns Mozilla's roots as PEM, except those with a distrust date, which PEM cannot express.
func encodeCARoots() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

func readTimeZones(goroot, dir string) ([]archive.Entry, error) {
	zones, err := zip.OpenReader(filepath.Join(goroot, "lib", "time", "zoneinfo.zip"))
	if err != nil {
		return nil, err
	}
	defer zones.Close()
	var entries []archive.Entry
	err = fs.WalkDir(zones, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(zones, name)
		entries = append(entries, archive.Entry{Name: path.Join(dir, name), Mode: 0o644, Data: data})
		return err
	})
	return entries, err
}

// addParentDirs returns the entries with relative names, sorted, and with an entry for each parent directory.
func addParentDirs(entries []archive.Entry) []archive.Entry {
	byName := map[string]archive.Entry{}
	for _, e := range entries {
		e.Name = strings.TrimPrefix(e.Name, "/")
		byName[e.Name] = e
		for dir := path.Dir(path.Clean(e.Name)); dir != "."; dir = path.Dir(dir) {
			if _, listed := byName[dir+"/"]; !listed {
				byName[dir+"/"] = archive.Entry{Name: dir + "/", Mode: 0o755}
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b archive.Entry) int { return strings.Compare(a.Name, b.Name) })
}
