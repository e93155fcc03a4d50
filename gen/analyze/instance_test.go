package analyze_test

import (
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
)

func listInstanceCases() []testCase {
	return []testCase{{
		name: "constructor",
		source: `type Config struct{}
type Plugin struct{}
func New(*Config, *slog.Logger, bub.Host, *time.Timer, ...int) (*Plugin, error) { return nil, nil }
func (*Plugin) Close() error { return nil }`,
		check: func(t *testing.T, pkg *analyze.Package) {
			var kinds []analyze.DependencyKind
			for _, param := range pkg.Instance.New.Params {
				kinds = append(kinds, param.Kind)
			}
			assertEqual(t, kinds, []analyze.DependencyKind{analyze.DependencyConfigPointer, analyze.DependencyLogger, analyze.DependencyHost, analyze.DependencyPlugin})
			assertEqual(t, []bool{pkg.Instance.New.ReturnsError, pkg.Instance.IsCloser}, []bool{true, true})
		},
	}, {
		name:     "invalidconstructor",
		source:   `func New() error { return nil }`,
		expected: []string{"invalid-constructor at error"},
	}, {
		name: "unwired",
		source: `type Config struct{}
type Plugin struct{}
func NewPlugin() *Plugin { return nil }
func (*Plugin) Close() {}
var LoadState = func() {}
type Other struct{}
func (Other) SaveState() {}`,
		expected: []string{
			"unused-config at Config", "unwired-declaration at NewPlugin", "unwired-declaration at Close",
			"unwired-declaration at LoadState", "unwired-declaration at SaveState",
		},
	}, {
		name: "promotion",
		source: `type base struct{}
func (base) LoadState() {}
type Plugin struct{ base }`,
		check: func(t *testing.T, pkg *analyze.Package) {
			assertEqual(t, pkg.Instance.EmbeddedProviders[0].Hooks, []string{"LoadState"})
			assertEqual(t, pkg.Impls[0].Method, true)
		},
	}, {
		name: "invalidpromotion",
		source: `type left struct{}
type right struct{}
func (left) LoadState() {}
func (right) LoadState() {}
func (right) SaveState() {}
type Plugin struct{ left; *right }
func SaveState() {}`,
		expected: []string{"ambiguous-promotion at LoadState", "duplicate-implementation at SaveState"},
	}, {
		name: "nilembedded",
		source: `type base struct{}
func (*base) LoadState() {}
type Plugin struct{ *base }`,
		expected: []string{"nil-embedded-field at base"},
	}}
}
