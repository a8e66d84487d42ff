package chart

import (
	"fmt"
	"strings"
	"testing"
)

func TestTicks(t *testing.T) {
	for highest, want := range map[float64]string{0: "[0 0.5 1]", 4: "[0 1 2 3 4]", 4.1: "[0 2 4 6]", 0.013: "[0 0.005 0.01 0.015]", 2500: "[0 1000 2000 3000]"} {
		if got := fmt.Sprintf("%.4g", scaleOf([]Bar{{Value: highest}}).ticks); got != want {
			t.Errorf("ticks up to %v = %s, want %s", highest, got, want)
		}
	}
}

func TestBars(t *testing.T) {
	for _, tt := range []struct {
		name           string
		bars           []Bar
		columns, marks int
	}{
		{"no bars", nil, 0, 0},
		{"zero is not unknown", []Bar{{}}, 0, 0},
		{"unknown is not zero", []Bar{{Partial: true}}, 0, 1},
		{"a lower bound is drawn and marked", []Bar{{Value: 1, Partial: true}, {Value: 2}}, 2, 1},
		{"labels stay text", []Bar{{Label: "<rect>", Text: "<rect>"}}, 0, 0},
	} {
		var svg strings.Builder
		if err := Bars("Cost", tt.bars, px).Render(t.Context(), &svg); err != nil {
			t.Fatal(err)
		}
		if got := svg.String(); strings.Count(got, "<rect") != tt.columns || strings.Count(got, ">?<") != tt.marks || strings.Contains(got, "NaN") {
			t.Errorf("%s: want %d columns and %d marks in %s", tt.name, tt.columns, tt.marks, got)
		}
	}
}
