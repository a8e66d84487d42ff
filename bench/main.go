//go:build linux

// Command bench measures millrun beside its peers, with the store, masking and
// the write boundary on, and prints the tables of docs/performance.md.
//
//	scripts/install-peers
//	go run ./bench [-only REGEXP] [-rounds N]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// sections are the parts of the benchmark, by the names that -only matches.
func sections() []section {
	return []section{
		{"work", work}, {"trivial", trivialRun}, {"events", manyEvents}, {"large", largeEvents}, {"concurrent", manyRuns},
		{"steps", fiveSteps}, {"transition", transition}, {"history", history}, {"goal", goals}, {"snapshot", snapshot},
		{"specs", specs}, {"agents", agents}, {"watchers", watchers},
	}
}

type section struct {
	name    string
	measure func(*stage)
}

func main() {
	only := flag.String("only", "", "measure the sections whose names match `REGEXP`")
	rounds := flag.Int("rounds", 5, "report the median of `N` rounds")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 {
		log.Fatal("-only must be a regular expression, and -rounds above 0")
	}
	s := newStage(*rounds)
	defer os.RemoveAll(s.dir)
	fmt.Println("| Work | Through | millrun | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
	for _, section := range sections() {
		if wanted.MatchString(section.name) {
			section.measure(s)
		}
	}
}

// row is one line of the table.
type row struct {
	work, through, ours, theirs, ratio, target string
	met                                        bool
}

func (r row) print() {
	verdict := map[bool]string{true: "yes", false: "**no**"}[r.met]
	if r.target == "" {
		verdict = ""
	}
	fmt.Println("| " + strings.Join([]string{r.work, r.through, r.ours, r.theirs, r.ratio, r.target, verdict}, " | ") + " |")
}

// cost is what one command took.
type cost struct {
	// cpu is user and system time, of the command and all that it started but the agent.
	cpu, wall time.Duration
	// peakKiB is the resident memory of its largest process.
	peakKiB int64
}

func (c cost) String() string { return short(c.cpu) + ", " + mebibytes(c.peakKiB) }

func mebibytes(kib int64) string { return fmt.Sprintf("%.0f MiB", float64(kib)/1024) }

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

func ratio[T time.Duration | int64](a, b T) float64 { return float64(a) / float64(b) }

// medians takes the contenders in turn, round after round, so that a drift of the
// machine's speed falls on all alike.
func (s *stage) medians(contenders ...func() cost) []cost {
	samples := make([][]cost, len(contenders))
	for range s.rounds {
		for i, contender := range contenders {
			samples[i] = append(samples[i], contender())
		}
	}
	medians := make([]cost, len(contenders))
	for i, own := range samples {
		medians[i] = cost{
			median(own, func(c cost) time.Duration { return c.cpu }),
			median(own, func(c cost) time.Duration { return c.wall }),
			median(own, func(c cost) int64 { return c.peakKiB }),
		}
	}
	return medians
}

func median[T time.Duration | int64](samples []cost, of func(cost) T) T {
	values := make([]T, len(samples))
	for i, sample := range samples {
		values[i] = of(sample)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// target is how many times less than a peer millrun is to take. Zero sets none.
type target struct{ cpu, memory float64 }

// versus prints how millrun, through one interface, compares with a peer.
func versus(work, through string, ours cost, peer string, theirs cost, want target) {
	cpu, memory := ratio(theirs.cpu, ours.cpu), ratio(theirs.peakKiB, ours.peakKiB)
	r := row{work: work, through: through, ours: ours.String(), theirs: peer + ": " + theirs.String(), ratio: fmt.Sprintf("%.1f×, %.1f×", cpu, memory)}
	r.target, r.met = fmt.Sprintf("%g× CPU", want.cpu), cpu >= want.cpu && memory >= want.memory
	if want.memory > 0 {
		r.target += fmt.Sprintf(", %g× memory", want.memory)
	}
	r.print()
}

// within prints whether a figure stays within a multiple of another.
func within(work, through string, ours time.Duration, other string, theirs time.Duration, most float64) {
	times := ratio(ours, theirs)
	row{work, through, short(ours), other + ": " + short(theirs), fmt.Sprintf("%.2f× as much", times), fmt.Sprintf("at most %g×", most), times <= most}.print()
}

// under prints whether a time stays under a limit.
func under(work, through string, ours, most time.Duration) {
	row{work: work, through: through, ours: short(ours), target: "at most " + short(most), met: ours <= most}.print()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
