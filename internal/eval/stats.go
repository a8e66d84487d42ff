package eval

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// Every interval is at 95%, and takes the ticket as its unit: repeats of one
// ticket are alike, and say little about the next ticket.
const (
	alpha     = 0.05
	z         = 1.959963984540054
	resamples = 4000
	// fewestTickets is the least on which a bootstrap is worth showing.
	fewestTickets = 5
)

// Estimate is a figure with its 95% interval. A nil Value is unknown or
// undefined, and a nil bound means that the data give none.
type Estimate struct {
	Value *float64 `json:"value"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
}

// interval is an estimate in the making, which may be infinite or NaN.
type interval struct{ value, low, high float64 }

func (i interval) estimate() Estimate {
	finite := func(x float64) *float64 {
		if math.IsInf(x, 0) || math.IsNaN(x) {
			return nil
		}
		return &x
	}
	return Estimate{finite(i.value), finite(i.low), finite(i.high)}
}

// widened returns i stretched to hold low and high. NaN, for no bound, is kept.
func (i interval) widened(low, high float64) interval {
	return interval{i.value, min(i.low, low), max(i.high, high)}
}

// series has one sum for each ticket.
type series []float64

func (s series) sum() (total float64) {
	for _, x := range s {
		total += x
	}
	return total
}

// wilson is Wilson's score interval for hits among trials, with as many
// observations as there are tickets.
func wilson(hits, trials series) interval {
	p, n := hits.sum()/trials.sum(), float64(len(trials))
	middle, half := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	i := interval{p, (middle - half) / (1 + z*z/n), (middle + half) / (1 + z*z/n)}
	switch p { // Rounding must not move a bound that is exact.
	case 0:
		i.low = 0
	case 1:
		i.high = 1
	}
	return i
}

// difference is Newcombe's interval for the difference of two paired rates. Unlike
// a bootstrap, it does not shrink to a point when a few tickets all agree.
func difference(a, b, trials series) interval {
	ra, rb, n := wilson(a, trials), wilson(b, trials), float64(len(trials))
	covariance := 0.0
	for i := range trials {
		covariance += (a[i]/trials[i] - ra.value) * (b[i]/trials[i] - rb.value) / n
	}
	if covariance > 0 {
		covariance = max(covariance-1/(2*n), 0)
	}
	phi := 0.0
	if spread := ra.value * (1 - ra.value) * rb.value * (1 - rb.value); spread > 0 {
		phi = min(max(covariance/math.Sqrt(spread), -1), 1)
	}
	reach := func(x, y float64) float64 { return math.Sqrt(max(x*x-2*phi*x*y+y*y, 0)) }
	d := ra.value - rb.value
	return interval{d, d - reach(ra.value-ra.low, rb.high-rb.value), d + reach(ra.high-ra.value, rb.value-rb.low)}
}

// signFlip is the exact two-sided chance of a lead as large as the one seen, if
// each ticket's lead were as likely to go the other way. Without repeats it is
// McNemar's exact test.
func signFlip(a, b series) float64 {
	// chances[k] is that of the leads which go to a summing to k.
	chances, total := []float64{1}, 0
	for i := range a {
		lead := int(math.Abs(a[i] - b[i]))
		total += lead
		next := make([]float64, total+1)
		for k, chance := range chances {
			next[k] += chance / 2
			next[k+lead] += chance / 2
		}
		chances = next
	}
	seen, p := math.Abs(a.sum()-b.sum()), 0.0
	for k, chance := range chances {
		if math.Abs(float64(2*k-total)) >= seen {
			p += chance
		}
	}
	return min(p, 1)
}

// holm adjusts p-values for there being several of them.
func holm(ps []float64) []float64 {
	order := make([]int, len(ps))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(ps[i], ps[j]) })
	adjusted, highest := make([]float64, len(ps)), 0.0
	for rank, i := range order {
		highest = max(highest, min(float64(len(ps)-rank)*ps[i], 1))
		adjusted[i] = highest
	}
	return adjusted
}

// bootstrap is the percentile interval of a statistic of sums, over tickets drawn
// with replacement. The seed is fixed, so the same results give the same report.
// A draw on which the statistic is undefined counts against both bounds.
func bootstrap(statistic func(sums []float64) float64, columns ...series) interval {
	n, sums := len(columns[0]), make([]float64, len(columns))
	for i, column := range columns {
		sums[i] = column.sum()
	}
	value := statistic(sums)
	if n < fewestTickets {
		return interval{value, math.NaN(), math.NaN()}
	}
	random := rand.New(rand.NewPCG(1, 2))
	lows, highs := make([]float64, resamples), make([]float64, resamples)
	for r := range resamples {
		clear(sums)
		for range n {
			drawn := random.IntN(n)
			for i, column := range columns {
				sums[i] += column[drawn]
			}
		}
		if lows[r] = statistic(sums); math.IsNaN(lows[r]) {
			lows[r], highs[r] = 0, math.Inf(1)
		} else {
			highs[r] = lows[r]
		}
	}
	slices.Sort(lows)
	slices.Sort(highs)
	const tail = int(resamples * alpha / 2)
	return interval{value, lows[tail], highs[resamples-1-tail]}
}

func quotient(sums []float64) float64 { return sums[0] / sums[1] }

// perAccepted is all that was spent over the accepted changes. A bootstrap cannot
// draw a failure that was never seen, so its interval is widened to what the
// uncertainty of the rate alone implies.
func perAccepted(spent, accepted, trials series) interval {
	rate, each := wilson(accepted, trials), spent.sum()/trials.sum()
	i := bootstrap(quotient, spent, accepted)
	if rate.value == 0 && len(trials) >= fewestTickets {
		return interval{math.NaN(), each / rate.high, math.Inf(1)}
	}
	return i.widened(each/rate.high, each/rate.low)
}

// costRatio is a's cost per accepted change over b's, widened as in [perAccepted].
func costRatio(spentA, a, spentB, b, trials series) interval {
	ra, rb := wilson(a, trials), wilson(b, trials)
	if ra.value == 0 || rb.value == 0 || spentB.sum() == 0 {
		return interval{math.NaN(), math.NaN(), math.NaN()}
	}
	i := bootstrap(func(sums []float64) float64 { return quotient(sums[:2]) / quotient(sums[2:]) }, spentA, a, spentB, b)
	factor := func(x, y float64) float64 { return math.Exp(math.Hypot(math.Log(x), math.Log(y))) }
	return i.widened(i.value/factor(ra.high/ra.value, rb.value/rb.low), i.value*factor(ra.value/ra.low, rb.high/rb.value))
}
