package analyze

import "github.com/bubgen/bubgen/gen/diag"

// The hookspecs whose implementations can declare names with //bub:provides.
const (
	ModelHook   = "ProvideModel"
	ChannelHook = "ProvideChannels"
)

// readProvidedNames sets impl.Provides from the //bub:provides directives of d.
func (r *reader) readProvidedNames(impl *Impl, d *decl) {
	if impl.Name != ModelHook && impl.Name != ChannelHook {
		return // checkDirectives reports a misplaced directive.
	}
	for _, provides := range r.consumeDirectives(d, "provides") {
		if len(provides.args) == 0 {
			r.reportError(diag.InvalidDirective, provides.pos, "//bub:provides has no names").Fixf("list the providers or channels, separated by spaces")
		}
		impl.Provides = append(impl.Provides, provides.args...)
	}
}
