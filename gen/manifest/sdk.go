package manifest

import "github.com/bubgen/bubgen/gen/diag"

// The values of build.sdk, which selects how a project gets the runtime.
const (
	// SDKModule requires bubgen as an ordinary Go module.
	SDKModule = "module"
	// SDKCopy copies the runtime's source into the project.
	SDKCopy = "copy"
)

func (d *decoder) decodeSDK(key string, v *Value) {
	switch mode, ok := d.decodeString(key, v); {
	case !ok:
	case mode.Text == SDKModule || mode.Text == SDKCopy:
		d.SDK = mode
	default:
		d.problems.Errorf(diag.InvalidSDKMode, mode.Pos, "invalid value %q for sdk", mode.Text).SuggestOneOf(mode.Text, []string{SDKCopy, SDKModule})
	}
}
