package emit

import (
	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/internal/toolpolicy"
)

// buildPolicyField returns the Tools field of a kernel.Distribution, or nil if policy restricts nothing.
func buildPolicyField(policy toolpolicy.Policy) jen.Code {
	buildPatterns := func(patterns []string) *jen.Statement {
		return jen.ValuesFunc(func(values *jen.Group) {
			for _, pattern := range patterns {
				values.Lit(pattern)
			}
		})
	}
	var fields, allowLists []jen.Code
	for _, patterns := range policy.Allow {
		allowLists = append(allowLists, buildPatterns(patterns))
	}
	if allowLists != nil {
		fields = append(fields, buildField("Allow", jen.Index().Index().String().Values(allowLists...)))
	}
	if policy.Deny != nil {
		fields = append(fields, buildField("Deny", jen.Index().String().Add(buildPatterns(policy.Deny))))
	}
	if policy.Confirm != nil {
		fields = append(fields, buildField("Confirm", jen.Index().String().Add(buildPatterns(policy.Confirm))))
	}
	if fields == nil {
		return nil
	}
	return buildField("Tools", jen.Qual(analyze.KernelPath, "ToolPolicy").Add(buildMultilineList("{", "}", fields...)))
}
