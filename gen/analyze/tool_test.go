package analyze_test

import (
	"cmp"
	"encoding/json"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
)

func listToolCases() []testCase {
	return []testCase{{
		name: "toolschema",
		source: `type Args struct {
	// City is where it rains.
	City string 'json:"city"'
	Unit string 'json:"unit" enum:"c, f" default:"c"'
	Days []int 'json:"days,omitempty"'
	Skipped chan int 'json:"-"'
}
// Forecast returns the weather.
//
//bub:tool weather.forecast privileged readonly
func Forecast(*bub.State, *Args) (string, error) { return "", nil }`,
		check: func(t *testing.T, pkg *analyze.Package) {
			tool := pkg.Tools[0]
			assertEqual(t, []string{tool.ToolName, tool.Description}, []string{"weather.forecast", "Returns the weather."})
			assertEqual(t, []bool{tool.Privileged, tool.ReadOnly, tool.Command}, []bool{true, true, false})
			assertEqual(t, tool.Params, []analyze.Param{{Kind: analyze.ParamState}, {Kind: analyze.ParamArgsPointer}})
			assertEqual(t, tool.Schema.Required, []string{"city"})
			properties := tool.Schema.Properties
			assertEqual(t, len(properties), 3)
			assertEqual(t, properties[0].Schema.Description, "Where it rains.")
			assertEqual(t, properties[1].Schema.FormatEnum(), "c, f")
			assertEqual(t, properties[1].Schema.Default, json.RawMessage(`"c"`))
			assertEqual(t, properties[2].Schema.Items.Type, "integer")
		},
	}, {
		name: "invalidtools",
		source: `//bub:command 1st
func BadName() {}
//bub:command a
func Scalar(count int) {}
//bub:command b
func Channel() chan int { return nil }
//bub:command c privilged
func Option() {}
//bub:tool d
func Undocumented() {}
//bub:command d
func UsesSameName() {}`,
		expected: []string{
			"invalid-tool-name at bub:command", "invalid-tool-signature at count", "invalid-tool-signature at chan",
			"invalid-directive at bub:command, edit privilged => privileged", "warning missing-tool-description at Undocumented", "tool-name-conflict at bub:command",
		},
		check: func(t *testing.T, pkg *analyze.Package) { assertEqual(t, len(pkg.Tools), 1) },
	}, {
		name: "invalidarguments",
		source: `type loop *loop
type Checked struct{ N int }
func (Checked) Validate() error { return nil }
type Args struct {
	*Checked
	Loop loop
	Grid map[[2]int]string
	Small uint8 'default:"300"'
	Note string 'json:"note,omitemtpy"'
	Named struct{} 'json:"named,embed"'
	Day int 'json:"day,format:DateOnly"'
	Period time.Duration 'json:"period,format:iso8601"'
	Text string 'json:"text,string"'
	Since []time.Time 'default:"yesterday"'
	Delay time.Duration 'default:"90"'
	Over int 'maximum:"5" default:"6"'
}
type Result struct {
	Date time.Time 'json:"date,format:DateOnly"'
}
//bub:command run
func Run(Args) Result { return Result{} }`,
		expected: []string{
			"nil-embedded-field at Checked", "invalid-tool-argument at Loop", "invalid-tool-argument at Grid", "invalid-default at Small",
			"unknown-tag at Note, edit omitemtpy => omitempty", "invalid-tool-argument at Named", "invalid-tool-argument at Day",
			"invalid-tool-argument at Period", "invalid-tool-argument at Text", "invalid-default at Since", "invalid-default at Delay",
			"invalid-default at Over", "invalid-tool-signature at Date",
		},
	}, {
		name: "invalidconstraints",
		source: `type Args struct {
	Flag bool 'enum:"true"'
	Level int8 'enum:"1,200"'
	Name string 'minimum:"1"'
	Range int 'minimum:"5" maximum:"4"'
	Byte uint8 'maximum:"256"'
	Word string 'pattern:"(?=a)"'
	Count int 'maxItems:"3"'
	Wait time.Duration 'minimum:"5"'
	Typo int 'maximun:"3"'
	Email string 'validate:"email"'
	City string 'jsonschema:"a city"'
	Folded string 'json:"folded,case:ignore"'
	//bub:ignore
	Checked string 'validate:"email"'
}
func (Args) Validate(context.Context) error { return nil }
//bub:command run
func Run(Args) {}`,
		expected: []string{
			"invalid-constraint at Flag", "invalid-constraint at Level", "invalid-constraint at Name", "invalid-constraint at Range",
			"invalid-constraint at Byte", "invalid-constraint at Word", "invalid-constraint at Count", "invalid-constraint at Wait",
			"unknown-tag at Typo, edit maximun => maximum", "warning unenforced-tag at Email", "warning unenforced-tag at City",
			"warning unenforced-tag at Folded", "warning unwired-declaration at Validate",
		},
	}, {
		name: "enums",
		source: `import "example.com/test/enums/api"
type Color string
const ( Red Color = "red"; Green Color = "green"; Default = Red; unknown Color = "?" )
type level int
const ( low level = iota + 1; high )
type Size int
const ( _ Size = 1 << (10 * iota); KB; MB )
type Model string
const DefaultModel Model = "m"
//bub:ignore
type Region string
const ( East Region = "e"; West Region = "w" )
type Args struct {
	Color Color
	Level []level
	Size Size
	Model Model
	Region Region
	Open Color 'enum:"-"'
	Day time.Weekday
	api.Order
}
//bub:command run
func Run(Args) {}`,
		extraFiles: map[string]string{
			"api/api.go":         "package api\nimport \"example.com/test/enums/api/state\"\ntype Order struct{ State state.State }",
			"api/state/state.go": "package state\ntype State string\nconst ( Paid State = \"paid\"; Due State = \"due\" )",
		},
		check: func(t *testing.T, pkg *analyze.Package) {
			var got []string
			properties := pkg.Tools[0].Schema.Properties
			for _, p := range properties {
				got = append(got, cmp.Or(p.Schema.Items, p.Schema).FormatEnum())
			}
			assertEqual(t, got, []string{"red, green", "1, 2", "", "", "", "", "0, 1, 2, 3, 4, 5, 6", "paid, due"})
			assertEqual(t, properties.Get("Level").Items.Description, "1 = low, 2 = high.")
		},
	}, {
		name: "conditions",
		source: `type Config struct{ Token bub.Secret }
type Plugin struct{}
func New(Config) *Plugin { return nil }
func (*Plugin) IsReady() bool { return true }
func (*Plugin) Count() int { return 0 }
//bub:command a when=token
func BySetting() {}
//bub:command b when=IsReady privileged
func ByMethod() {}
//bub:command c when=tokn
func Typo() {}
//bub:command d when=Count
func WrongType() {}`,
		expected: []string{"invalid-directive at bub:command, edit tokn => token", "invalid-directive at bub:command"},
		check: func(t *testing.T, pkg *analyze.Package) {
			assertEqual(t, len(pkg.Tools), 2)
			assertEqual(t, []string{pkg.Tools[0].Condition.Func.Name, pkg.Tools[1].Condition.Setting.Name}, []string{"IsReady", "token"})
		},
	}}
}
