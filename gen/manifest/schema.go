package manifest

import "encoding/json"

// SchemaName is the file name of the manifest's JSON Schema.
const SchemaName = "bub.schema.json"

// A schemaNode is one node of a JSON Schema.
type schemaNode struct {
	Dialect     string                `json:"$schema,omitempty"`
	Title       string                `json:"title,omitempty"`
	Description string                `json:"description,omitempty"`
	Type        string                `json:"type,omitempty"`
	Pattern     string                `json:"pattern,omitempty"`
	MinLength   int                   `json:"minLength,omitempty"`
	Enum        []string              `json:"enum,omitempty"`
	AnyOf       []schemaNode          `json:"anyOf,omitempty"`
	Items       *schemaNode           `json:"items,omitempty"`
	Properties  map[string]schemaNode `json:"properties,omitempty"`
	Required    []string              `json:"required,omitempty"`
	// AdditionalProperties is the schema of any other key, or false if other keys are forbidden.
	AdditionalProperties any `json:"additionalProperties,omitempty"`
}

// Schema returns the JSON Schema that editors use to complete and validate a manifest. It does not require a name,
// because a base manifest has none.
func Schema() []byte {
	nonEmptyString := schemaNode{Type: "string", MinLength: 1}
	name := schemaNode{Type: "string", Pattern: NamePattern}
	listOf := func(item schemaNode) schemaNode { return schemaNode{Type: "array", Items: &item} }
	table := func(keys map[string]schemaNode, required ...string) schemaNode {
		return schemaNode{Type: "object", Properties: keys, Required: required, AdditionalProperties: false}
	}
	plugin := schemaNode{AnyOf: []schemaNode{{Enum: Builtins()}, {Type: "string", Pattern: `[./\\]`}}}

	root := table(map[string]schemaNode{
		"name":        name.withDescription("The name of the binary. It is not inherited."),
		"version":     schemaNode{Type: "string", Pattern: VersionPattern}.withDescription("The agent's version, as shown in its help and releases."),
		"description": schemaNode{Type: "string"}.withDescription("A one-line description of the agent."),
		"namespace":   name.withDescription("The prefix of the agent's environment variables and the name of its home directory. It defaults to name."),
		"extends":     schemaNode{AnyOf: []schemaNode{{Enum: Distros()}, nonEmptyString}}.withDescription("A shipped distribution, the path of another manifest, or the import path of a directory with a bub.toml in another Go module."),
		"without":     listOf(nonEmptyString).withDescription("Inherited plugins or skills to exclude."),
		"plugins": listOf(schemaNode{AnyOf: []schemaNode{plugin, table(map[string]schemaNode{
			"use": plugin.withDescription("The plugin."),
			"as":  name.withDescription("Its name in this agent, in place of its package's."),
		}, "use")}}).withDescription("Built-in plugins, directories and Go packages. Later entries have higher priority."),
		"skills": listOf(schemaNode{AnyOf: []schemaNode{nonEmptyString, table(map[string]schemaNode{
			"git":  nonEmptyString.withDescription("The URL of a git repository."),
			"ref":  nonEmptyString.withDescription("A tag, branch or commit. It defaults to the repository's HEAD."),
			"path": nonEmptyString.withDescription("A directory in the repository. It defaults to the root."),
		}, "git")}}).withDescription("Skill directories, or directories that contain skills at any depth, on disk or in git."),
		"locked": listOf(nonEmptyString).withDescription("Settings or sections that cannot be overridden at run time."),
		"order":  schemaNode{Type: "object", AdditionalProperties: listOf(nonEmptyString)}.withDescription(`The call order of a hook's plugins. "..." stands for all unlisted plugins.`),
		"config": schemaNode{Type: "object"}.withDescription("Defaults for the plugins' settings, compiled into the binary."),
		"tools": table(map[string]schemaNode{
			"allow":   listOf(nonEmptyString).withDescription("Patterns of the only tools that exist. A derived manifest can only narrow the list."),
			"deny":    listOf(nonEmptyString).withDescription("Patterns of tools to remove, in addition to the base's."),
			"confirm": listOf(nonEmptyString).withDescription("Patterns of tools whose calls need an operator's approval, in addition to the base's."),
		}).withDescription("Which tools exist, and which need approval."),
		"final":        listOf(nonEmptyString).withDescription("Plugins, settings or skills that no derived manifest may remove, replace, reorder or change."),
		"instructions": listOf(nonEmptyString).withDescription("Files that are added to the system prompt, after the base's."),
		"release":      newReleaseSchema(),
		"build": table(map[string]schemaNode{
			"sdk":     schemaNode{Enum: []string{SDKCopy, SDKModule}}.withDescription("Whether the runtime is copied into .bub/sdk or required as a Go module."),
			"tags":    listOf(schemaNode{Type: "string", Pattern: TagPattern}).withDescription("Go build tags."),
			"targets": listOf(schemaNode{Enum: KnownTargets()}).withDescription("The OS/ARCH targets of a release."),
		}).withDescription("How to compile the agent."),
	})
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", FileName
	text, _ := json.MarshalIndent(root, "", "  ") // A schemaNode is always encodable.
	return append(text, '\n')
}

func (s schemaNode) withDescription(description string) schemaNode {
	s.Description = description
	return s
}
