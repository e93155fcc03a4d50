package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/gen/plan"
)

// SkillDataExt is the extension of a generated file that holds the bytes of one skill.
const SkillDataExt = ".data"

// maxLiteralSkillSize is the size in bytes of the largest skill that is emitted as string literals. Those are
// readable in a diff, but take up to four times the size and are slow to compile.
const maxLiteralSkillSize = 64 << 10

// generateSkillsFile returns the source of builtinSkills, and adds a data file to out for each large skill. Skill
// directories are not embedded directly, because go:embed omits or rejects files that they contain. The source is
// already in gofmt's layout, since formatting it would dominate the generation time.
func generateSkillsFile(p *plan.Plan, header string, out map[string][]byte) string {
	var source, variables strings.Builder
	source.WriteString("// builtinSkills is static data, which needs no initialization at run time.\nvar builtinSkills = []skill.Skill{")
	for i, s := range p.Skills {
		fmt.Fprintf(&source, "\n\t{Name: %q, Description: %q, Sum: %q, Files: []skill.File{\n", s.Name, s.Description, s.Sum)
		var data []byte
		size := computeSkillSize(s)
		if size > maxLiteralSkillSize {
			// The NUL byte makes git treat the file as binary, and so preserve its line endings.
			data = slices.Grow([]byte(header+"\x00"), size)
		}
		for _, file := range s.Files {
			fmt.Fprintf(&source, "\t\t{Path: %q, Data: ", file.Path)
			if data == nil {
				writeLiteral(&source, file.Data)
			} else {
				fmt.Fprintf(&source, "skillData%d[%d:%d]", i, len(data), len(data)+len(file.Data))
				data = append(data, file.Data...)
			}
			source.WriteString("},\n")
		}
		source.WriteString("\t}},\n")
		if data != nil {
			name := fmt.Sprintf("skill-%.16s%s", s.Sum, SkillDataExt)
			out[name] = data
			fmt.Fprintf(&variables, "\n//go:embed %s\nvar skillData%d string\n", name, i)
		}
	}
	imports := fmt.Sprintf("import %q\n", analyze.SkillPath)
	if variables.Len() > 0 {
		imports = "import _ \"embed\"\n" + imports
	}
	return "package main\n\n" + imports + "\n" + source.String() + "}\n" + variables.String()
}

// computeSkillSize returns the total size of the files of s in bytes.
func computeSkillSize(s pack.Skill) (size int) {
	for _, file := range s.Files {
		size += len(file.Data)
	}
	return size
}
