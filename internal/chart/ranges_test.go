package chart

import (
	"fmt"
	"strings"
	"testing"
)

func TestRanges(t *testing.T) {
	for _, tt := range []struct {
		name, want, unwanted string
		r                    Range
	}{
		{"a dot on its line", `x1="152.0" x2="408.0"`, "dasharray", Range{Value: new(0.5), Low: new(0.25), High: new(0.75)}},
		{"no upper end", "dasharray", "<circle", Range{Low: new(0.25)}},
		{"no interval", `cx="280.0"`, `stroke-width="3"`, Range{Value: new(0.5)}},
		{"unknown is not drawn as zero", "&lt;b&gt;", "<line", Range{Label: "<b>", Text: "unknown"}},
	} {
		var svg strings.Builder
		if err := Ranges("title", []Range{tt.r}, 1, func(v float64) string { return fmt.Sprint(v) }).Render(t.Context(), &svg); err != nil {
			t.Fatal(err)
		}
		if got := svg.String(); !strings.Contains(got, tt.want) || strings.Contains(got, tt.unwanted) {
			t.Errorf("%s: want %s and no %s in %s", tt.name, tt.want, tt.unwanted, got)
		}
	}
}
