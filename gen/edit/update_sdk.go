package edit

import (
	"context"
	"errors"
	"fmt"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/gen/resolve"
	"github.com/bubgen/bubgen/gen/workspace"
)

// IsPluginModule reports whether dir is a module that has an SDK but no manifest.
func IsPluginModule(dir string) bool {
	if !resolve.HasSDK(dir) {
		return false
	}
	manifests, err := manifest.FindRecursive(dir)
	return err == nil && len(manifests) == 0
}

// UpdateSDK installs this bubgen's SDK in the plugin module at options.Dir.
func UpdateSDK(ctx context.Context, options project.Options) (VersionChange, error) {
	w, err := workspace.Lock(ctx, options.Options, options.Dir)
	if err != nil {
		return VersionChange{}, err
	}
	previous, err := installSDK(ctx, options, w, options.Dir)
	if err == nil {
		w.Commit()
	}
	return VersionChange{bubgen.Module, previous, bubgen.GetVersion()}, errors.Join(err, w.Close())
}

// installSDK writes this bubgen's SDK to the plugin module at root and tidies it, so that it can be tested on its own.
func installSDK(ctx context.Context, options project.Options, w *workspace.Workspace, root string) (previousVersion string, _ error) {
	agentMode := resolve.DetectSDKMode(resolve.FindModuleRoot(options.Dir, nil))
	module, err := w.OpenModule(root, resolve.Options{Downgrade: options.Downgrade, DefaultSDKMode: agentMode})
	if err != nil {
		return "", err
	}
	stage, err := module.GetOrCreateStage()
	if err != nil {
		return "", err
	}
	defer options.StartStep("tidying the plugin's go.mod")()
	if err := stage.Tidy(ctx, files.Set{}, nil); err != nil {
		return "", fmt.Errorf("tidying the module %s: %w", module.Path, err)
	}
	changes, err := stage.CollectChanges()
	if err != nil {
		return "", err
	}
	return module.PreviousSDKVersion, w.WriteFiles(changes)
}
