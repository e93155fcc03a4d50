package analyze_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
)

func listConfigCases() []testCase {
	const constructor = "\ntype Plugin struct{}\nfunc New(Config) *Plugin { return nil }"
	return []testCase{{
		name: "settings",
		source: `type common struct{ Region string }
//bub:section cloud var=cl
type Config struct {
	common
	// MaxCalls is the call limit.
	MaxCalls int 'default:"3"'
	Retry struct{ Delay time.Duration } 'lockedwith:"model"'
	Keys map[string]bub.Secret 'setting:"api_keys"'
	Skipped chan int 'setting:"-"'
}
func (Config) Validate() error { return nil }` + constructor,
		check: func(t *testing.T, pkg *analyze.Package) {
			var got []string
			for _, s := range pkg.Config.Settings {
				got = append(got, fmt.Sprintf("%s %v default=%s lock=%s secret=%t %s", s.Name, s.Selector, s.Default, s.LockedWith, s.Secret, s.Help))
			}
			assertEqual(t, got, []string{
				"region [Region] default= lock= secret=false ",
				"max_calls [MaxCalls] default=3 lock= secret=false The call limit.",
				"retry.delay [Retry Delay] default= lock=model secret=false ",
				"api_keys [Keys] default= lock= secret=true ",
			})
			assertEqual(t, []string{pkg.Config.Section, pkg.Config.VarPrefix}, []string{"cloud", "cl"})
			assertEqual(t, pkg.Config.HasValidate, true)
		},
	}, {
		name: "settingtypes",
		source: `type Mode string
const ( Fast Mode = "fast"; Safe Mode = "safe" )
type Node struct {
	Mode Mode
	Key bub.Secret
	Children []Node 'maxItems:"1"'
}
type Raw struct{ text string }
func (*Raw) UnmarshalJSON([]byte) error { return nil }
type TLS struct{ Name string }
func (TLS) Validate() error { return nil }
type Config struct {
	Mode *Mode
	Wait time.Duration 'minimum:"1s"'
	Pair [2]int
	Codes map[uint8]Mode
	Tree *Node
	Raw Raw
	TLS TLS
}` + constructor,
		check: func(t *testing.T, pkg *analyze.Package) {
			assertEqual(t, pkg.Config.ValidatedSections, [][]string{{"TLS"}})
			for _, c := range []struct{ name, value, expected string }{
				{"mode", `"safe"`, ""},
				{"mode", `"purple"`, "the value must be one of: fast, safe"},
				{"wait", `"90s"`, ""},
				{"wait", `"1ms"`, "the value must be at least 1s"},
				{"pair", `[1,2]`, ""},
				{"pair", `[1,2,3]`, "the value must have at most 2 items, not 3"},
				{"codes", `{"7":"fast"}`, ""},
				{"codes", `{"256":"fast"}`, "256: the number must be from 0 to 255"},
				{"tree", `{"children":[{"children":[{"mode":"fast"}]}]}`, ""},
				{"tree", `{"children":[{"children":[{"mode":"x"}]}]}`, "children.0.children.0.mode: the value must be one of: fast, safe"},
				{"tree", `{"children":[{"children":[{},{}]}]}`, "children.0.children: the value must have at most 1 items, not 2"},
				{"tree", `{"children":[{"key":"k"}]}`, "children.0.key: a secret cannot be set in a manifest"},
				{"raw", `{"a":[1]}`, ""},
			} {
				s := pkg.Config.Settings[slices.IndexFunc(pkg.Config.Settings, func(s *analyze.Setting) bool { return s.Name == c.name })]
				if err := s.Field().SetJSON(c.value); (err == nil) != (c.expected == "") || err != nil && !strings.HasPrefix(err.Error(), c.expected) {
					t.Errorf("%s = %s: got %v, expected %q", c.name, c.value, err, c.expected)
				}
			}
		},
	}, {
		name: "invalidsettings",
		source: `type node struct{ Children []node 'default:"[{}]"' }
type Config struct {
	Events chan int
	Tree []node
	Count int8 'default:"300"'
	Token bub.Secret 'default:"x"'
	hidden int 'default:"1"'
	Unquoted int 'default:1'
	Typo int 'yaml:"defaults" defaults:"1"'
	Mode string 'enum:"a,b" default:"c"'
	Rules []struct{ Limit int 'maximum:"3" default:"4"' }
	Port int 'pattern:"a"'
	Host string 'env:"HOST"'
	BaseURL string 'json:"baseUrl"'
}` + constructor,
		expected: []string{
			"invalid-config at Events", "invalid-config at Tree", "invalid-default at Count", "invalid-default at Token",
			"unexported-field at hidden", "malformed-tag at Unquoted", "unknown-tag at Typo, edit defaults => default",
			"invalid-default at Mode", "invalid-config at Rules", "invalid-constraint at Port", "warning unenforced-tag at Host", "warning unenforced-tag at BaseURL",
		},
	}}
}
