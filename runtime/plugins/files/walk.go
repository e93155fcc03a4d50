package files

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// A walkedFile is a regular file that the turn may read.
type walkedFile struct {
	dir  *os.Root
	info fs.FileInfo
	// path is slash-separated, and relative to the workspace if the file is in it.
	path string
}

// A walker visits the files below a directory concurrently. It skips symbolic links, .git, ignored files and
// protected files.
type walker struct {
	// filter, if not nil, selects files by their paths after startPrefix.
	filter                       *pathPattern
	startPrefix, workspacePrefix string
	isProtected                  func(fs.FileInfo) bool
	skipsDotfiles                bool
	// visit returns an error if it cannot read the file.
	visit func(walkedFile) error

	// workerSlots has an element for each running goroutine besides the caller's.
	workerSlots  chan struct{}
	workers      sync.WaitGroup
	failureCount atomic.Int64
}

// walkFiles calls visit concurrently for each file below the directory at path that matches glob, or for the file
// at path. An empty glob matches every file. failureCount is the number of entries that could not be read.
func (p *Plugin) walkFiles(ctx context.Context, state *bub.State, path, glob string, visit func(walkedFile) error) (failureCount int64, err error) {
	start, err := p.authorizePath(state, path, readAccess)
	if err != nil {
		return 0, err
	}
	defer start.root.Close()
	paths, startPath := p.newPaths(state), filepath.Join(start.root.Name(), start.name)
	w := &walker{
		startPrefix: toDirPrefix(startPath), workspacePrefix: toDirPrefix(state.Workspace), isProtected: paths.NewEntryFilter(),
		skipsDotfiles: state.Message == nil || !state.Message.Operator, visit: visit, workerSlots: make(chan struct{}, 2*runtime.GOMAXPROCS(0)),
	}
	if glob != "" {
		if w.filter, err = compileFilter(strings.TrimPrefix(filepath.ToSlash(glob), w.startPrefix)); err != nil {
			return 0, err
		}
	}
	parent, err := protected.OpenParentDir(start.root, start.name, false)
	if err != nil {
		return 0, err
	}
	defer parent.Close()
	switch info, err := parent.Lstat(filepath.Base(start.name)); {
	case err != nil:
		return 0, err
	case info.Mode().IsRegular():
		return 0, visit(walkedFile{parent, info, strings.TrimPrefix(filepath.ToSlash(startPath), w.workspacePrefix)})
	case !info.IsDir():
		return 0, newInputError("%s is a device, pipe or socket; only files can be searched", path)
	}
	dir, err := protected.OpenSubdir(parent, filepath.Base(start.name), false)
	if err != nil {
		return 0, err
	}
	paths.Workspace = startPath
	w.walkDir(ctx, dir, w.startPrefix, loadInheritedRules(paths))
	w.workers.Wait()
	return w.failureCount.Load(), ctx.Err()
}

// compileFilter compiles the glob argument of a tool.
func compileFilter(glob string) (*pathPattern, error) {
	if strings.HasPrefix(glob, "/") || strings.HasPrefix(glob, "../") || strings.HasPrefix(glob, "!") {
		return nil, newInputError("the glob %q must be relative to path, and cannot be negated; pass another directory as path", glob)
	}
	if strings.HasPrefix(glob, "./") {
		glob = glob[1:]
	}
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	filter, err := compileGlob(glob, true)
	if err != nil {
		return nil, newInputError("the glob %q has an unclosed or invalid [ ] or { }", glob)
	}
	return &filter, nil
}

// walkDir walks dir, whose absolute path is prefix, and closes it.
func (w *walker) walkDir(ctx context.Context, dir *os.Root, prefix string, ignored *ignoreList) {
	defer dir.Close()
	entries, err := listEntries(dir)
	w.countFailure(err)
	if slices.ContainsFunc(entries, func(info fs.FileInfo) bool { return info.Name() == ignoreFileName && info.Mode().IsRegular() }) {
		ignored = ignored.withFile(prefix, prefix+ignoreFileName)
	}
	for _, info := range entries {
		switch name, path := info.Name(), prefix+info.Name(); {
		case ctx.Err() != nil:
			return
		case name == ".git", w.skipsDotfiles && name[0] == '.', w.isProtected(info), ignored.isIgnored(path, info.IsDir()):
		case info.IsDir():
			w.walkSubdir(ctx, dir, name, path+"/", ignored)
		case info.Mode().IsRegular() && (w.filter == nil || w.filter.matchesPath(path[len(w.startPrefix):])):
			w.countFailure(w.visit(walkedFile{dir, info, strings.TrimPrefix(path, w.workspacePrefix)}))
		}
	}
}

// walkSubdir walks the entry name of parent, on a new goroutine if a slot is free.
func (w *walker) walkSubdir(ctx context.Context, parent *os.Root, name, prefix string, ignored *ignoreList) {
	dir, err := protected.OpenSubdir(parent, name, false)
	if w.countFailure(err); err != nil {
		return
	}
	select {
	case w.workerSlots <- struct{}{}:
		w.workers.Go(func() {
			w.walkDir(ctx, dir, prefix, ignored)
			<-w.workerSlots
		})
	default:
		w.walkDir(ctx, dir, prefix, ignored)
	}
}

func (w *walker) countFailure(err error) {
	if err != nil {
		w.failureCount.Add(1)
	}
}

func listEntries(dir *os.Root) ([]fs.FileInfo, error) {
	f, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdir(-1)
}
