package eval

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const (
	ledgerFile    = "ledger.json"
	ledgerVersion = 1
)

// ledger is all that an evaluation remembers. It is replaced whole after each trial.
type ledger struct {
	Version int `json:"version"`
	// Terms has a digest of each thing on which the results depend.
	Terms          map[string]string `json:"terms"`
	Tickets        []string          `json:"tickets"`
	Configurations []Contender       `json:"configurations"`
	Repeats        int               `json:"repeats"`
	Cap            Spend             `json:"cap"`
	Share          Spend             `json:"share"`
	// Unproven are the tickets that no solution shows to be solvable.
	Unproven []string `json:"unproven"`
	Trials   []Trial  `json:"trials"`
	// Stopped is why the last process left trials undone, if it knew.
	Stopped *agent.Error `json:"stopped"`
}

// Contender is a configuration as it was run.
type Contender struct {
	Name string `json:"name"`
	Bare bool   `json:"bare"`
	// Roles are who performed each step of the first ticket.
	Roles map[string]record.Role `json:"roles"`
}

// readLedger returns nil if the evaluation has not begun.
func readLedger(dir string) (*ledger, error) {
	path := filepath.Join(dir, ledgerFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	l := &ledger{}
	if err := json.Unmarshal(content, l); err != nil {
		return nil, agent.Errorf(record.RecordCorrupt, "%s is damaged: %v", path, err).WithHint("start afresh with another --id")
	}
	if l.Version != ledgerVersion {
		return nil, agent.Errorf(record.Incompatible, "%s was written by another version of millrun", path).WithHint("use that version, or start afresh with another --id")
	}
	return l, nil
}

func (l *ledger) write(dir string) error {
	content, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return maybe.WriteFile(filepath.Join(dir, ledgerFile), content, 0o600)
}

// checkTerms refuses to add to results that were had on other terms.
func (l *ledger) checkTerms(terms map[string]string) error {
	all := maps.Clone(terms)
	maps.Copy(all, l.Terms)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return terms[name] == l.Terms[name] })
	if len(changed) == 0 {
		return nil
	}
	return agent.Errorf(record.InvalidInput, "this evaluation has results already, and since then these have changed: %s", text.Cut(strings.Join(changed, ", "), 400)).
		WithHint("undo the change to go on with it, or start afresh with --id NAME")
}

// spent is what all the trials have been charged, counted or not.
func (l *ledger) spent() (total Spend) {
	for _, trial := range l.Trials {
		known := trial.Usage.Known()
		total = total.plus(1, Spend{known.CostUSD + trial.PresumedUSD, known.Tokens(), trial.TimeMS})
	}
	return total
}

// tries returns the trials of one slot. Only the last can be other than void.
func (l *ledger) tries(slot Slot) (trials []Trial) {
	for i := range l.Trials {
		if l.Trials[i].Slot == slot {
			trials = append(trials, l.Trials[i])
		}
	}
	return trials
}

func (l *ledger) finished(slot Slot) bool {
	tries := l.tries(slot)
	return len(tries) > 0 && tries[len(tries)-1].Outcome != Void
}
