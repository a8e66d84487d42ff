// Package chart draws small charts as SVG. They need no script and no style sheet:
// they take the colour of the text around them, and carry the classes "chart" and
// "partial" for a page that wants others.
package chart

//go:generate go tool templ generate -log-level warn

import (
	"math"
	"strconv"
)

// Bar is one figure of a chart.
type Bar struct {
	Label string
	// Value is zero or more.
	Value float64
	// Partial says that Value is only a lower bound. With a zero Value the figure
	// is unknown, and is marked so rather than drawn as nothing.
	Partial bool
	// Text is the figure in words, for the pointer and for screen readers.
	Text string
}

// The drawing's size, and the plot's edges within it.
const (
	width, height            = 560.0, 200.0
	left, right, top, bottom = 52.0, 548.0, 10.0, 176.0
	mostLabels               = 8
)

// scale places bars and values on the plot.
type scale struct {
	bars  int
	ticks []float64
}

func scaleOf(bars []Bar) scale {
	highest := 0.0
	for _, bar := range bars {
		highest = max(highest, bar.Value)
	}
	if highest == 0 {
		highest = 1
	}
	// The least of 1, 2 or 5 times a power of ten that reaches the top in four steps.
	power := math.Pow(10, math.Floor(math.Log10(highest/4)))
	step := 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if 4*factor*power >= highest {
			step = factor * power
		}
	}
	s := scale{bars: len(bars)}
	for i := 0.0; (i-1)*step < highest; i++ {
		s.ticks = append(s.ticks, i*step)
	}
	return s
}

func (s scale) slot() float64           { return (right - left) / float64(s.bars) }
func (s scale) middle(i int) float64    { return left + (float64(i)+0.5)*s.slot() }
func (s scale) thickness() float64      { return min(0.7*s.slot(), 48) }
func (s scale) y(value float64) float64 { return bottom - value/s.ticks[len(s.ticks)-1]*(bottom-top) }

// labelled thins the labels out, counting from the last bar.
func (s scale) labelled(i int) bool { return (s.bars-1-i)%((s.bars+mostLabels-1)/mostLabels) == 0 }

func px(v float64) string { return strconv.FormatFloat(v, 'f', 1, 64) }
