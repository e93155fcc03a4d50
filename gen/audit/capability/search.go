package capability

import (
	"go/token"
	"slices"
	"strings"
)

// implicitMethods are called by the generated code, or by the standard library through an unexported interface.
const implicitMethods = "As Close CloseIdleConnections CloseWrite Error Flush FlushError Is IsBoolFlag IsZero Temporary Timeout Unwrap Validate"

// A search is a breadth-first traversal of a graph.
type search struct {
	// parents maps each reached node to the node that references it, or to nil for a root.
	parents map[*node]*node
	queue   []*node
	// pending are the methods of reached types that no call has matched yet.
	pending []pendingMethod
	// called holds the dynamic calls that may reach an analyzed type, and calledOnBoundary those that may reach a boundary type.
	called, calledOnBoundary map[methodKey]bool
	isReflective             bool
	// firstReached holds the first node that was reached with each capability.
	firstReached map[Capability]*node
}

type pendingMethod struct {
	method
	receiver *node
}

func newSearch() *search {
	return &search{parents: map[*node]*node{}, called: map[methodKey]bool{}, calledOnBoundary: map[methodKey]bool{}, firstReached: map[Capability]*node{}}
}

// addCallbacks records methods that code outside the graph may call.
func (s *search) addCallbacks(keys []methodKey) {
	for _, key := range keys {
		s.called[key] = true
	}
}

// findCapabilities searches from root. It starts with the exported functions and follows
// dynamic calls last, so that each path is the most direct one.
func (s *search) findCapabilities(g *graph, root Root) (findings []Finding) {
	for _, name := range slices.Concat(strings.Fields(implicitMethods), root.Methods) {
		s.called[newNameKey(name)] = true
	}
	var constructors []*node
	for _, dependency := range root.Dependencies {
		constructors = append(constructors, g.getNode(dependency, "New"))
	}
	for _, roots := range [][]*node{g.exported[root.Package], {g.getNode(root.Package, initName)}, g.unexported[root.Package], constructors} {
		for _, n := range roots {
			s.enqueueNode(n, nil)
		}
		s.drainQueue()
	}
	for s.enqueueCalledMethods() {
		s.drainQueue()
	}
	for _, capability := range ListAll() {
		var path []string
		for n := s.firstReached[capability]; n != nil; n = s.parents[n] {
			path = append(path, n.label)
		}
		if slices.Reverse(path); path != nil {
			findings = append(findings, Finding{capability, path})
		}
	}
	return findings
}

func (s *search) enqueueNode(n, parent *node) {
	if _, isReached := s.parents[n]; !isReached {
		s.parents[n], s.queue = parent, append(s.queue, n)
	}
}

func (s *search) drainQueue() {
	for ; len(s.queue) > 0; s.queue = s.queue[1:] {
		n := s.queue[0]
		s.isReflective = s.isReflective || n.isReflective
		for _, capability := range n.capabilities {
			if s.firstReached[capability] == nil {
				s.firstReached[capability] = n
			}
		}
		for _, target := range n.references {
			s.enqueueNode(target, n)
		}
		for _, call := range n.calls {
			if s.called[call.key] = true; call.includesBoundary {
				s.calledOnBoundary[call.key] = true
			}
		}
		for _, m := range n.methods {
			s.pending = append(s.pending, pendingMethod{m, n})
		}
	}
}

// enqueueCalledMethods enqueues the pending methods that a dynamic call matches, and reports whether any was new.
func (s *search) enqueueCalledMethods() bool {
	s.pending = slices.DeleteFunc(s.pending, func(m pendingMethod) bool {
		called := s.called
		if m.isBoundary {
			called = s.calledOnBoundary
		}
		isCalled := called[m.key] || called[newNameKey(m.key.name)] || s.isReflective && !m.isBoundary && token.IsExported(m.key.name)
		if isCalled {
			s.enqueueNode(m.node, m.receiver)
		}
		return isCalled
	})
	return len(s.queue) > 0
}
