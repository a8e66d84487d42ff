//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrun/millrun/record"
)

// rolesScript is the agent "roles". It starts no program unless a variable asks
// it to, and reports its CPU as the other stand-in does, to be left out.
const rolesScript = `
trap 'read -r ns _ </proc/$$/schedstat; echo "$ns" >>"$FAKE_CPU"' EXIT
[ -z "$KEEP_PROMPTS" ] || cat >"$BENCH_LOG/$MILLRUN_ROLE.$MILLRUN_ATTEMPT"
if [ -n "$MILLRUN_TASK" ]; then eval "$TASK"; exit; fi
case $MILLRUN_ROLE in
architect)
	[ -z "$THINK" ] || sleep "$THINK"
	echo '{"confidence":"high","name":"greet'$$'","proposal":"Greet.","design":"A file.","tasks":["Greet"],"criteria":["It greets"]}' ;;
developer)
	echo "hello $MILLRUN_ATTEMPT $$" >hello.txt
	echo '{"status":"done","summary":"Greeted.","done":[1]}' ;;
reviewer)
	echo '{"verdict":"approve","score":90,"aspects":{"types":90,"patterns":90,"tests":90,"security":90,"architecture":90},"criteria":[{"id":1,"met":true,"evidence":"hello.txt:1"}]}' ;;
planner)
	echo '{"tasks":[{"id":"t0","title":"Greet","objective":"Greet."}]}' ;;
esac
`

// record runs a command that prints a run.
func (p *place) record(args ...string) *record.Run {
	var out strings.Builder
	const waitingIsFine = `millrun "$@" --json || [ $? = 2 ]`
	p.run(&out, append([]string{"sh", "-c", waitingIsFine, "sh"}, args...)...)
	run := &record.Run{}
	check(json.Unmarshal([]byte(out.String()), run))
	return run
}

func calls(run *record.Run) (n int) {
	for _, step := range run.Steps {
		n += step.Calls
	}
	return n
}

func stepOf(run *record.Run, id string) record.Step {
	return run.Steps[slices.IndexFunc(run.Steps, func(step record.Step) bool { return step.ID == id })]
}

func atMost(work string, got, most int) {
	row{work: work, through: "CLI", ours: strconv.Itoa(got), target: "at most " + strconv.Itoa(most), met: got <= most}.print()
}

// work counts what a run asks of agents and checks, which is the user's money and waiting.
func work(s *stage) {
	p := s.newPlace().with("KEEP_PROMPTS=1", "TASK=echo hello >hello.txt")
	defer p.remove()
	prompt := func(name string) int { return utf8.RuneCount(must(os.ReadFile(p.path("log", name)))) }
	checks := func() int { return len(must(os.ReadFile(p.path("log", "checks")))) }

	p.record("goal", "--agent=roles", "Greet")
	clean := p.record("implement", "--agent=roles", "--approve-before=archive", "--check=sh "+p.write("count.sh", `printf x >>"$BENCH_LOG/checks"`), "Greet")
	atMost("Characters in the longest role's whole prompt, for a one-word ticket", max(prompt("architect.1"), prompt("developer.1"), prompt("reviewer.1"), prompt("planner.1")), 6000)
	atMost("Agent calls on a clean run", calls(clean), 3)
	before := checks()
	resumed := p.with("UNRELATED=1").record("resume", clean.ID, "--approve=archive")
	atMost("Agent calls and check runs on a resume with nothing changed", calls(resumed)-calls(clean)+checks()-before, 0)

	// This agent keeps no conversation, so its correction is the first prompt and the failure.
	noisy := p.write("noisy.sh", `grep -q "hello 1 " hello.txt || exit 0; cat `+p.write("noise", sourceCode())+`; echo "FAIL: wrong greeting"; exit 1`)
	p.record("implement", "--agent=roles", "--check=sh "+noisy, "Greet")
	atMost("Characters that a correction adds, after megabytes of failing output", prompt("developer.2")-prompt("developer.1"), 8000)

	slow := p.with("THINK=2").record("implement", "--agent=roles", "--check=sleep 1", "Greet")
	baseline, architect := stepOf(slow, "baseline").Attempts[0], stepOf(slow, "architect").Attempts[0]
	late := baseline.StartedAt.Sub(architect.StartedAt) + record.Duration(baseline.DurationMS-architect.DurationMS)
	atMost("Milliseconds that a 1 s baseline outlasts a 2 s architect", int(max(late, 0).Milliseconds()), 0)
}

func (p *place) byLangGraph(steps int) func() cost {
	return p.counting(steps, "node", p.path("peers", "langgraph.mjs"), filepath.Join(p.folder, "checkpoints.db"), strconv.Itoa(steps))
}

// fiveSteps sets a whole implementation, with its git and its checks, against five steps that do nothing.
func fiveSteps(s *stage) {
	p := s.newPlace()
	defer p.remove()
	took := s.medians(p.byLangGraph(5), p.timing("millrun", "implement", "--agent=roles", "Greet"), p.timing("host", "implement", "1"), func() cost {
		served := p.serve(1)
		served.follow(served.begin(`{"agent":"roles","prompt":"Greet"}`), func([]byte) {})
		return served.stop()
	})
	for i, through := range []string{"CLI", "library", "HTTP"} {
		versus("Start, then five workflow steps", through, took[i+1], "LangGraph", took[0], target{cpu: 10})
	}
}

// each returns the CPU for each of n more items than a command's fixed cost.
func each(n int, fixed, whole cost) time.Duration { return (whole.cpu - fixed.cpu) / time.Duration(n) }

func transition(s *stage) {
	const n = 2000
	p, long := s.newPlace(), s.newPlace()
	defer p.remove()
	defer long.remove()
	p.record("implement", "--agent=roles", "--id=seed", "Greet")
	long.record("implement", "--agent=roles", "--id=seed", "Greet")
	long.run(nil, "host", "transitions", "50000")
	took := s.medians(p.byLangGraph(5), p.byLangGraph(n+5), p.timing("host", "transitions", "0"),
		p.timing("host", "transitions", strconv.Itoa(n)), long.timing("host", "transitions", strconv.Itoa(n)))
	theirs, ours := each(n, took[0], took[1]), each(n, took[2], took[3])
	times := ratio(theirs, ours)
	row{"One synced transition", "store", short(ours), "LangGraph: " + short(theirs), fmt.Sprintf("%.1f×", times), "2× CPU", times >= 2}.print()
	within("The same, after 50,000 of them", "store", each(n, took[2], took[4]), "at first", ours, 1.25)
}

func history(s *stage) {
	var places []*place
	for _, runs := range []int{50, 10_000, 100_000} {
		p := s.newPlace()
		defer p.remove()
		p.record("implement", "--agent=roles", "--id=seed", "Greet")
		p.run(nil, "host", "fill", strconv.Itoa(runs))
		places = append(places, p)
	}
	for _, command := range [][]string{{"list"}, {"status", "r7"}, {"run", "--agent=codex", "Hello"}} {
		args := append([]string{"millrun"}, command...)
		took := s.medians(places[0].timing(args...), places[1].timing(args...), places[2].timing(args...))
		for i, runs := range []string{"10,000", "100,000"} {
			within("`"+command[0]+"` with "+runs+" runs stored", "CLI", took[i+1].cpu, "one page of runs", took[0].cpu, 1.5)
		}
	}
}

// goal returns a contender that runs n tasks. In rows of a width, each needs two
// of the row before; with a width of n they are independent.
func (s *stage) goal(n, width int, task string, flags ...string) func() cost {
	var graph record.Graph
	id := func(i int) string { return "t" + strconv.Itoa(i) }
	for i := range n {
		graph.Tasks = append(graph.Tasks, record.Task{ID: id(i), Title: "Write", Objective: "Write a file."})
		if row := i/width*width - width; row >= 0 {
			graph.Tasks[i].Dependencies = []string{id(row + i%width), id(row + (i+1)%width)}
		}
	}
	return func() cost {
		p := s.newPlace().with("TASK=" + task)
		return p.run(nil, append([]string{"millrun", "goal", "--agent=roles", "--plan", s.write("plan.json", string(must(json.Marshal(graph))))}, flags...)...)
	}
}

func goals(s *stage) {
	const add, edit = `echo x >"$MILLRUN_TASK"`, `echo "$MILLRUN_TASK" >"column$((${MILLRUN_TASK#t} % 4))"`
	for _, shape := range []struct {
		name, task string
		width      int
	}{{"independent, each adding a file", add, 2000}, {"in rows of four, each editing a file", edit, 4}, {"in rows of four, each adding a file", add, 4}} {
		usual := s.medians(s.goal(200, shape.width, shape.task))[0].cpu / 200
		under("CPU a task, of 200 "+shape.name, "CLI", usual, 25*time.Millisecond)
		within("The same, of 2,000 (one round)", "CLI", s.goal(2000, shape.width, shape.task)().cpu/2000, "of 200", usual, 1.25)
	}
	took := s.medians(s.goal(12, 4, "sleep 2; "+add, "--concurrency=4"))
	within("Wall time of three rows of four 2 s tasks", "CLI", took[0].wall, "the critical path", 6*time.Second, 1.15)
}
