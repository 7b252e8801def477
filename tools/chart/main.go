// Command chart draws the README's chart as SVG. Each line of its input has a workload, its target,
// and the rates of berth and of kube-scheduler.
package main

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"log"
	"math"
	"os"
	"strings"
)

const (
	width, left, top, rowHeight = 760, 150, 44, 26
	decades, decadeWidth        = 4, 140
)

type row struct {
	name                 string
	target, ours, theirs float64
}

func main() {
	var rows []row
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var r row
		if _, err := fmt.Sscan(lines.Text(), &r.name, &r.target, &r.ours, &r.theirs); err != nil {
			log.Fatalf("%q: %v", lines.Text(), err)
		}
		rows = append(rows, r)
	}
	var svg strings.Builder
	draw(&svg, rows)
	if _, err := fmt.Print(svg.String()); err != nil {
		log.Fatal(err)
	}
}

func x(ratio float64) float64 { return left + decadeWidth*math.Log10(max(ratio, 1)) }

func draw(w io.Writer, rows []row) {
	bottom := top + rowHeight*len(rows)
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="system-ui, sans-serif" font-size="13" fill="#1b2230">`+"\n", width, bottom+32)
	fmt.Fprintln(w, `<rect width="100%" height="100%" rx="8" fill="#fff"/>`)
	fmt.Fprintln(w, `<text x="16" y="26" font-weight="600">Pods placed a second on 5,000 nodes, as a multiple of kube-scheduler 1.37 (log scale)</text>`)
	for decade := range decades + 1 {
		ratio := math.Pow10(decade)
		fmt.Fprintf(w, `<path d="M%.0f %dV%d" stroke="#d8dce4"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle" fill="#5a6476">%.0f×</text>`+"\n", x(ratio), top, bottom, bottom+18, ratio)
	}
	for i, r := range rows {
		y, ratio := top+rowHeight*i, r.ours/r.theirs
		fmt.Fprintf(w, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+17, html.EscapeString(r.name))
		fmt.Fprintf(w, `<rect x="%d" y="%d" width="%.0f" height="18" fill="#1f5fd6"/>`, left, y+4, x(ratio)-left)
		fmt.Fprintf(w, `<text x="%.0f" y="%d">%.0f×</text>`+"\n", x(ratio)+6, y+17, ratio)
	}
	fmt.Fprintln(w, "</svg>")
}
