package step

import (
	"math/big"
	"slices"
	"sync"

	"github.com/millrun/millrun/record"
)

// lineage answers, from a goal's graph, the question that a merge would put to
// history: what do two sets of results have in common? Left to git, that walk
// grows with every task when dependencies cross.
type lineage struct {
	graph *record.Graph
	// places finds a task's index by its id.
	places map[string]int
	// ancestors has a bit for each task that a task's result holds, its own included.
	ancestors []*big.Int

	// joins holds a [join] for each set of tasks that has been merged.
	joins sync.Map
	// clean holds the tree of each merge without a conflict, by the three that went in.
	clean sync.Map
}

// join is the merge of some tasks' results. Its lock lets an agent be paid for
// each conflict once, whoever meets it.
type join struct {
	lock chan struct{}
	tree string
}

// lineage returns the lineage of the graph that the run has now.
func (w *work) lineage() *lineage {
	w.lineageMu.Lock()
	defer w.lineageMu.Unlock()
	graph := w.State.Settings.Graph
	if w.known != nil && w.known.graph == graph {
		return w.known
	}
	l := &lineage{graph: graph, places: map[string]int{}}
	for i, task := range graph.Tasks {
		l.places[task.ID] = i
		held := l.heldBy(l.indexes(task.Dependencies)) // Dependencies come first.
		l.ancestors = append(l.ancestors, held.SetBit(held, i, 1))
	}
	w.known = l
	return l
}

func (l *lineage) indexes(ids []string) (indexes []int) {
	for _, id := range ids {
		indexes = append(indexes, l.places[id])
	}
	return indexes
}

// heldBy returns the tasks whose work is in the results of some.
func (l *lineage) heldBy(tasks []int) *big.Int {
	held := new(big.Int)
	for _, i := range tasks {
		held.Or(held, l.ancestors[i])
	}
	return held
}

// heads returns the fewest tasks whose results hold all of a set, in the graph's order.
func (l *lineage) heads(set *big.Int) (heads []int) {
	for rest := new(big.Int).Set(set); rest.Sign() != 0; rest.AndNot(rest, l.ancestors[heads[len(heads)-1]]) {
		heads = append(heads, rest.BitLen()-1)
	}
	slices.Reverse(heads)
	return heads
}

// common returns the heads of what two sets of results both hold.
func (l *lineage) common(ours, theirs []int) []int {
	both := l.heldBy(ours)
	return l.heads(both.And(both, l.heldBy(theirs)))
}
