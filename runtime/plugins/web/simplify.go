package web

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A small HTML input can expand to a very large tree or Markdown output. These constants limit both.
const (
	maxElements  = 100_000
	maxLinkBytes = 2048     // bytes
	maxNesting   = 12       // depth of elements that reformat their whole content, such as blockquote
	nodeWeight   = 32       // the fixed weight of a node, in addition to its bytes
	maxWeight    = 32 << 20 // total weight of the tree
)

// simplifyHTML removes the tags and attributes of source that Markdown cannot represent, and resolves links
// against page. It must run before parsing, because the parser repeats each distinct unclosed <b> or <font> in
// every following paragraph. isTruncated reports whether source exceeded maxElements or maxWeight.
func simplifyHTML(source string, page *url.URL) (simple string, isTruncated bool) {
	var out strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(source))
	for elements := 0; elements <= maxElements && out.Len() <= maxWeight; {
		switch tokens.Next() {
		case html.ErrorToken:
			return out.String(), false
		case html.TextToken:
			out.WriteString(html.EscapeString(string(tokens.Text()))) // Escape, so that the parser cannot find tags that the tokenizer treated as text.
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			tag := tokens.Token()
			switch tag.DataAtom {
			case atom.Font, atom.Big, atom.Small, atom.Tt, atom.Nobr, atom.U, atom.S, atom.Strike, atom.Span:
				continue
			case atom.Base:
				if href := filterAttributes(tag, page, "href"); href != nil {
					if base, err := url.Parse(href[0].Val); err == nil {
						page = base
					}
				}
				continue
			}
			if tag.Type != html.EndTagToken {
				elements++
			}
			tag.Attr = filterAttributes(tag, page, listRetainedAttributes(tag.DataAtom)...)
			out.WriteString(tag.String())
		}
	}
	return out.String(), true
}

func listRetainedAttributes(tag atom.Atom) []string {
	switch tag {
	case atom.A:
		return []string{"href"}
	case atom.Img:
		return []string{"src", "alt"}
	case atom.Ol:
		return []string{"start"}
	case atom.Pre:
		return []string{"class"} // The class names the code's language.
	default:
		return nil
	}
}

// filterAttributes returns the attributes of tag that are in names, with links resolved against page.
func filterAttributes(tag html.Token, page *url.URL, names ...string) []html.Attribute {
	var retained []html.Attribute
	for _, a := range tag.Attr {
		if !slices.Contains(names, a.Key) {
			continue
		}
		if a.Key == "href" || a.Key == "src" {
			link, err := page.Parse(strings.TrimSpace(a.Val))
			if err != nil || link.Scheme == "data" {
				continue
			}
			link.User = nil
			a.Val = link.String()
		}
		if len(a.Val) <= maxLinkBytes {
			retained = append(retained, a)
		}
	}
	return retained
}

// limitNestingDepth converts elements nested deeper than maxNesting to div, and reports whether the weight of n is
// within *budget.
func limitNestingDepth(n *html.Node, nesting int, budget *int) bool {
	switch n.DataAtom {
	case atom.Blockquote, atom.Ul, atom.Ol, atom.Tr, atom.A, atom.Pre, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		if nesting++; nesting > maxNesting {
			n.Data, n.DataAtom = "div", atom.Div
		}
	}
	*budget -= nodeWeight*(1+min(nesting, maxNesting)/2) + len(n.Data)
	for _, a := range n.Attr {
		*budget -= len(a.Val)
	}
	for child := range n.ChildNodes() {
		if !limitNestingDepth(child, nesting, budget) {
			return false
		}
	}
	return *budget >= 0
}
