package files

import (
	"cmp"
	"context"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/bubgen/bubgen/runtime/bub"
)

// ReviewWrite requires approval to write a startup file, and previews the write as a diff.
//
//bub:review fs.write
func (p *Plugin) ReviewWrite(ctx context.Context, state *bub.State, in WriteArgs) bub.ToolReview {
	return p.reviewUpdate(state, in.Path, p.newOverwrite(ctx, state, in))
}

// ReviewEdit requires approval to edit a startup file, and previews the edit as a diff.
//
//bub:review fs.edit
func (p *Plugin) ReviewEdit(state *bub.State, in EditArgs) bub.ToolReview {
	return p.reviewUpdate(state, in.Path, func(u *update) (err error) {
		_, err = in.applyTo(u)
		return err
	})
}

func (p *Plugin) reviewUpdate(state *bub.State, path string, setContent func(*update) error) bub.ToolReview {
	review := bub.ToolReview{Preview: func() (string, error) {
		u, err := p.prepareUpdate(state, path, setContent)
		if err != nil {
			return "", toToolError(path, err)
		}
		defer u.file.root.Close()
		oldName := path
		if u.oldInfo == nil {
			oldName = "/dev/null"
		}
		return cmp.Or(string(diff.Diff(oldName, []byte(u.oldContent), path, []byte(u.newContent))), "(no change)"), nil
	}}
	if paths := p.newPaths(state); paths.IsStartupFile(paths.ToAbsolutePath(path)) {
		review.Reason = "git, a shell or an editor may later run what " + paths.ToAbsolutePath(path) + " contains"
	}
	return review
}
