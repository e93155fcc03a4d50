// Package skill reads Agent Skills: directories with a SKILL.md, on disk or packed into the binary.
package skill

// A Skill is one entry of a [Catalog].
type Skill struct {
	Name        string
	Description string
	// Dir is the skill's directory, or "" for a packed skill.
	Dir string
	// Files are a packed skill's files, in the order of their paths.
	Files []File
	// Sum is the SHA-256 of a packed skill's files, in hex.
	Sum string
}

// A File is one file of a packed skill. It is unpacked as an executable if Data starts with "#!".
type File struct {
	// Path is slash-separated and relative to the skill's directory.
	Path string
	Data string
}
