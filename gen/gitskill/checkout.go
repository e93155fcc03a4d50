package gitskill

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/gen/release/notices"
	"github.com/bubgen/bubgen/runtime/skill"
)

// lfsPointerPrefix starts the file that Git LFS commits in place of a file's content.
const lfsPointerPrefix = "version https://git-lfs.github.com/spec/v1\n"

// A treeEntry is a line of git ls-tree.
type treeEntry struct {
	mode, hash, path string
	size             int
}

func (e treeEntry) isRegular() bool { return strings.HasPrefix(e.mode, "100") }

// listEntries returns the entries of commit that are not ignored below root, with paths relative to the repository.
func (r repository) listEntries(ctx context.Context, commit, root string) (entries []treeEntry, _ error) {
	listing, err := r.runGit(ctx, "", "ls-tree", "-r", "-z", "-l", "--full-tree", commit)
	for line := range strings.SplitSeq(string(listing), "\x00") {
		metadata, name, _ := strings.Cut(line, "\t")
		if name != "" && !isIgnored(strings.TrimPrefix(name, root+"/")) {
			entry := treeEntry{path: name}
			_, _ = fmt.Sscan(metadata, &entry.mode, new(string), &entry.hash, &entry.size) // A submodule has no size.
			entries = append(entries, entry)
		}
	}
	return entries, err
}

// selectSkillEntries returns the entries of the skills in or below root, with paths relative to root. A skill
// without a licence also gets the licence and notice files of the nearest parent directory that has one.
func selectSkillEntries(all []treeEntry, root string) (selected []treeEntry) {
	skillDirs, noticesByDir := map[string]bool{}, map[string][]treeEntry{}
	for _, entry := range all {
		if dir := path.Dir(entry.path); path.Base(entry.path) == skill.FileName && (root == "." || strings.HasPrefix(entry.path, root+"/")) {
			skillDirs[dir] = true
		} else if entry.isRegular() && notices.IsNoticeFile(entry.path) {
			noticesByDir[dir] = append(noticesByDir[dir], entry)
		}
	}
	isSkillDir := func(dir string) bool { return skillDirs[dir] }
	hasLicense := func(dir string) bool {
		return slices.ContainsFunc(noticesByDir[dir], func(entry treeEntry) bool { return notices.IsLicenseFile(entry.path) })
	}
	existingPaths := map[string]bool{}
	for _, entry := range all {
		if findAncestor(path.Dir(entry.path), isSkillDir) != "" {
			selected, existingPaths[entry.path] = append(selected, entry), true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(skillDirs)) {
		if dir != "." && findAncestor(path.Dir(dir), isSkillDir) != "" { // A skill inside another is part of the outer one.
			continue
		}
		for _, entry := range noticesByDir[findAncestor(dir, hasLicense)] {
			if entry.path = path.Join(dir, path.Base(entry.path)); !existingPaths[entry.path] {
				selected = append(selected, entry)
			}
		}
	}
	for i := range selected {
		selected[i].path = strings.TrimPrefix(selected[i].path, root+"/")
	}
	return selected
}

// findAncestor returns the first of dir and its parents that matches, or "".
func findAncestor(dir string, matches func(dir string) bool) string {
	for ; !matches(dir); dir = path.Dir(dir) {
		if dir == path.Dir(dir) {
			return ""
		}
	}
	return dir
}

func (r repository) readSkills(ctx context.Context, commit, root string) (Checkout, error) {
	checkout := Checkout{Commit: commit, Tree: Tree{}}
	entries, err := r.listEntries(ctx, commit, root)
	if err != nil {
		return checkout, err
	}
	var regular []treeEntry
	var hashes strings.Builder
	totalSize := 0
	for _, entry := range selectSkillEntries(entries, root) {
		if !entry.isRegular() {
			checkout.Omitted = append(checkout.Omitted, entry.path)
			continue
		}
		if !isPortable(entry.path) {
			return checkout, fmt.Errorf("the file name %q is not portable", entry.path)
		}
		regular, totalSize = append(regular, entry), totalSize+entry.size
		fmt.Fprintln(&hashes, entry.hash)
	}
	switch {
	case len(regular) == 0:
		return checkout, fmt.Errorf("commit %.12s has no %s in or below %q", commit, skill.FileName, root)
	case len(regular) > pack.MaxFiles || totalSize > pack.MaxBytes:
		return checkout, fmt.Errorf("the skills below %q have more than %d MiB or %d files", root, pack.MaxBytes>>20, pack.MaxFiles)
	}
	blobs, err := r.runGit(ctx, hashes.String(), "cat-file", "--batch") // Each blob has a header line, and a newline after it.
	if err != nil {
		return checkout, err
	}
	for _, entry := range regular {
		if _, blobs, _ = bytes.Cut(blobs, []byte("\n")); len(blobs) <= entry.size {
			return checkout, fmt.Errorf("git cat-file returned an incomplete %q", entry.path)
		}
		if content := blobs[:entry.size]; bytes.HasPrefix(content, []byte(lfsPointerPrefix)) {
			checkout.Omitted = append(checkout.Omitted, entry.path)
		} else {
			checkout.Tree[entry.path] = content
		}
		blobs = blobs[entry.size+1:]
	}
	return checkout, nil
}
