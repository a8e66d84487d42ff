package chart

import "cmp"

// Range is an estimate with its interval. No figure is below zero.
type Range struct {
	Label string
	// Value is nil if there is none to mark. Low is nil if there is no interval,
	// and High if the interval has no upper end.
	Value, Low, High *float64
	// Text is the figure in words.
	Text string
}

// The height of each range's row and of the axis, and the room at either end for its labels.
const rowHeight, axisHeight, margin = 44.0, 20.0, 24.0

// ruler places values along the width of the plot.
type ruler []float64

// rulerOf ends at whole or, if that is zero, at a round figure that holds every range.
func rulerOf(ranges []Range, whole float64) ruler {
	if whole > 0 {
		return ruler{0, whole / 4, whole / 2, 3 * whole / 4, whole}
	}
	var bars []Bar
	for _, r := range ranges {
		bars = append(bars, Bar{Value: *cmp.Or(r.High, r.Value, r.Low, new(0.0))})
	}
	return scaleOf(bars).ticks
}

func (r ruler) x(value float64) float64 { return margin + value/r[len(r)-1]*(width-2*margin) }

// drawn reports whether any range has something to place on an axis.
func drawn(ranges []Range) bool {
	for _, r := range ranges {
		if r.Value != nil || r.Low != nil {
			return true
		}
	}
	return false
}
