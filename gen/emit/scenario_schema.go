package emit

import (
	_ "embed"
	"encoding/json"
	"strings"
)

// ScenarioSchemaName is the file name of the JSON Schema of an agent's scenarios.
const ScenarioSchemaName = "scenario.schema.json"

//go:embed scenario.schema.json
var scenarioSchema string

// generateScenarioSchema returns the schema of a scenario, with which an editor completes the tool names of variants.
func generateScenarioSchema(variants []Variant) []byte {
	var tools []string
	for _, v := range variants {
		for _, tool := range v.Plan.Tools {
			tools = append(tools, tool.ToolName)
		}
	}
	toolSchema, _ := json.Marshal(newSuggestionSchema(tools)) // A schema of strings always marshals.
	return []byte(strings.Replace(scenarioSchema, `"tool": {}`, `"tool": `+string(toolSchema), 1))
}
