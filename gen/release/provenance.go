package release

import (
	"cmp"
	"debug/buildinfo"
	"encoding/base64"
	"encoding/hex"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/release/signing"
)

const provenanceType = "https://slsa.dev/provenance/v1"

// A provenance is a SLSA v1 predicate. It omits the optional timestamps, which are not reproducible.
type provenance struct {
	BuildDefinition struct {
		BuildType            string             `json:"buildType"`
		ExternalParameters   buildParameters    `json:"externalParameters"`
		ResolvedDependencies []signing.Resource `json:"resolvedDependencies"`
	} `json:"buildDefinition"`
	RunDetails struct {
		Builder struct {
			ID      string            `json:"id"`
			Version map[string]string `json:"version"`
		} `json:"builder"`
	} `json:"runDetails"`
}

type buildParameters struct {
	Revision string              `json:"revision,omitempty"`
	Programs []programParameters `json:"programs"`
}

type programParameters struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Package string   `json:"package"`
	Targets []string `json:"targets"`
	Tags    []string `json:"tags,omitempty"`
}

// An inputSet collects the inputs of all binaries of a release. It is safe for concurrent use.
type inputSet struct {
	mu sync.Mutex
	// resources holds the published modules, Go and the base images, by URI.
	resources map[string]signing.Resource
	// sources maps each local module to the files that were compiled from it, from slash-separated name to path.
	sources map[string]map[string]string
}

func newInputSet() *inputSet {
	return &inputSet{resources: map[string]signing.Resource{}, sources: map[string]map[string]string{}}
}

func (s *inputSet) addResource(r signing.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resources[r.URI] = r
}

// addModules adds Go and the published modules in info.
func (s *inputSet) addModules(info *buildinfo.BuildInfo) {
	s.addResource(signing.Resource{URI: formatPackageURL(newStdlibModule(info))})
	for _, dep := range info.Deps {
		if m := getLinkedModule(dep); m != dep || dep.Replace == nil {
			s.addResource(signing.Resource{URI: formatPackageURL(m), Digest: decodeDirHash(m.Sum)})
		}
	}
}

// addSources adds the files of graph's packages that are in local modules.
func (s *inputSet) addSources(graph packageGraph) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range graph {
		if p.Module == nil || !p.Module.isLocal() {
			continue
		}
		if s.sources[p.Module.Path] == nil {
			s.sources[p.Module.Path] = map[string]string{}
		}
		for _, name := range slices.Concat(p.GoFiles, p.SFiles, p.EmbedFiles) {
			s.sources[p.Module.Path][path.Join(p.ImportPath, name)] = filepath.Join(p.Dir, name)
		}
	}
}

// listResources returns the inputs in a stable order: the revision, the local modules, then everything else.
func (s *inputSet) listResources(revision string) ([]signing.Resource, error) {
	var list []signing.Resource
	if regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`).MatchString(revision) {
		list = append(list, signing.Resource{Name: "revision", Digest: map[string]string{"gitCommit": revision}})
	}
	for _, module := range slices.Sorted(maps.Keys(s.sources)) {
		files := s.sources[module]
		sum, err := dirhash.Hash1(slices.Collect(maps.Keys(files)), func(name string) (io.ReadCloser, error) { return os.Open(files[name]) })
		if err != nil {
			return nil, err
		}
		list = append(list, signing.Resource{Name: "source", URI: "pkg:golang/" + module, Digest: decodeDirHash(sum)})
	}
	return append(list, slices.SortedFunc(maps.Values(s.resources), func(a, b signing.Resource) int { return cmp.Compare(a.URI, b.URI) })...), nil
}

// decodeDirHash converts a go.sum hash to in-toto's form. It returns nil for an empty sum, as of a vendored module.
func decodeDirHash(sum string) map[string]string {
	digest, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(sum, "h1:"))
	if err != nil || sum == "" {
		return nil
	}
	return map[string]string{"dirHash": hex.EncodeToString(digest)}
}

// signProvenance returns a bundle that states how subjects were built from builds and inputs.
func (o Options) signProvenance(subjects []signing.Resource, builds []Build, inputs *inputSet) (_ []byte, err error) {
	var p provenance
	definition, builder := &p.BuildDefinition, &p.RunDetails.Builder
	builder.ID, builder.Version = "https://"+bubgen.Module, map[string]string{"bubgen": bubgen.GetVersion()}
	definition.BuildType, definition.ExternalParameters.Revision = builder.ID+"/release/v1", o.Revision
	if definition.ResolvedDependencies, err = inputs.listResources(o.Revision); err != nil {
		return nil, err
	}
	for _, b := range builds {
		for _, program := range b.Programs {
			parameters := programParameters{Name: program.Name, Version: program.Version, Package: program.Package, Tags: b.Go.Tags}
			for _, e := range program.Editions {
				parameters.Targets = append(parameters.Targets, e.Target.String())
			}
			definition.ExternalParameters.Programs = append(definition.ExternalParameters.Programs, parameters)
		}
	}
	return signing.SignStatement(o.Key, subjects, provenanceType, p)
}
