package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// renderChart returns an SVG of each measurement relative to its goal. It omits the
// linear-growth rows that meet theirs.
func renderChart(rows []row) string {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return r.problem != "" || r.goal <= 0 || r.goal == linearGrowthGoal && r.meetsGoal()
	})
	const (
		top, step       = 34, 20
		left, goalWidth = 560, 140
		maxBarLength    = 2.0 // In multiples of the goal; longer bars are clipped.
	)
	height := top + step*len(rows) + 10
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1000 %d" font-family="sans-serif" font-size="12" role="img">`+"\n", height)
	b.WriteString(`<title>Each measurement relative to its goal</title><rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, r := range rows {
		label, color, y := strings.ReplaceAll(r.workload, "`", ""), "#8fc1e3", top+step*i
		if r.otherLabel != "" {
			label += " / " + r.otherLabel
		}
		if !r.meetsGoal() {
			color = "#f0a35e"
		}
		width := goalWidth * min(max(r.computeScore().value/r.goal, 0.01), maxBarLength)
		fmt.Fprintf(&b, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+11, html.EscapeString(label))
		fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, left, y, width, color)
		fmt.Fprintf(&b, `<text x="%.0f" y="%d">%s of %s</text>`+"\n", left+goalWidth*maxBarLength+8, y+11, r.computeScore(), measurement{r.goal, r.computeScore().unit})
	}
	fmt.Fprintf(&b, `<path d="M%d %dV%d" stroke="#333" stroke-dasharray="3"/>`, left+goalWidth, top-8, height-8)
	fmt.Fprintf(&b, `<text x="%d" y="%d" text-anchor="middle">the goal (shorter is better)</text>`+"\n</svg>\n", left+goalWidth, top-14)
	return b.String()
}
