package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// progress shows a run as it goes. In a pipe it prints a plain line for each
// thing that happens. On a terminal, finished steps scroll by above a few live
// lines, which it repaints.
type progress struct {
	out    *os.File
	colour bool

	mu   sync.Mutex
	live bool
	// painted is how many live lines are on the screen.
	painted int
	ticker  *time.Timer

	run   string
	began time.Time
	steps []*liveStep
	tasks taskCounts
	// total is the usage of the steps that have ended.
	total agent.Usage
}

// liveStep is a step under way.
type liveStep struct {
	name     string
	began    time.Time
	activity string
	// earlier is the usage of the step's finished invocations, and current that
	// of the one under way.
	earlier, current agent.Usage
}

const repaintEvery = 120 * time.Millisecond

func newProgress(out *os.File) *progress {
	// Of Windows's consoles, only Windows Terminal is sure to obey escape sequences.
	capable := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	p := &progress{out: out, live: capable && isTerminal(out), began: time.Now(), total: agent.NoUsage()}
	p.colour = p.live && os.Getenv("NO_COLOR") == ""
	return p
}

// plain gives up the live lines, as when other output shares the terminal.
func (p *progress) plain() { p.live, p.colour = false, false }

func (p *progress) show(event millrun.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.live {
		if line := plainLine(&event); line != "" {
			fmt.Fprintln(p.out, line)
		}
		return
	}
	if line := p.absorb(&event); line != "" {
		p.paint(line + "\n")
	}
	if p.ticker == nil {
		p.ticker = time.AfterFunc(0, p.tick)
	}
}

func (p *progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live {
		p.paint("")
		p.ticker.Reset(repaintEvery)
	}
}

func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live {
		p.steps, p.live = nil, false
		p.paint("")
	}
}

// absorb updates the live lines, and returns the line that an event leaves for good.
func (p *progress) absorb(event *millrun.Event) string {
	payload := asStep(event.Event)
	if line, counted := p.tasks.absorb(payload); counted {
		return line
	}
	name := cmp.Or(payload.Step, "agent")
	at := slices.IndexFunc(p.steps, func(step *liveStep) bool { return step.name == name })
	switch inner := cmp.Or(payload.Agent, &payload.Event); {
	case payload.Type == agent.RunStarted:
		p.run = event.Scope.ID
		p.total = *cmp.Or(payload.Usage, &p.total)
	case inner.Type == agent.Status && inner.Level == agent.Warning:
		return p.styled(yellow, "!") + " " + text.Line(inner.Message, 400)
	case payload.Attempt > 0 && strings.HasPrefix(string(payload.Type), "step_") && payload.Type != record.EventStepStarted:
		if at >= 0 {
			p.steps = slices.Delete(p.steps, at, at+1)
		}
		p.total = *cmp.Or(payload.Usage, &p.total)
		return p.endedLine(payload)
	default:
		if at < 0 {
			if payload.Type != record.EventStepStarted && (payload.Step != "" || len(p.steps) > 0) {
				return ""
			}
			at = len(p.steps)
			p.steps = append(p.steps, &liveStep{name: name, began: time.Now(), earlier: agent.NoUsage(), current: agent.NoUsage()})
		}
		p.steps[at].absorb(inner)
	}
	return ""
}

func (step *liveStep) absorb(event *agent.Event) {
	switch event.Type {
	case agent.RunStarted:
		step.earlier, step.current, step.activity = step.earlier.Add(step.current), agent.NoUsage(), "thinking"
	case agent.UsageEvent:
		step.current = *event.Usage
	case agent.ToolResult:
		step.activity = "thinking"
	default:
		step.activity = cmp.Or(activity(event), step.activity)
	}
}

func (p *progress) endedLine(payload *record.Payload) string {
	mark := p.styled(yellow, "◆")
	switch payload.Type {
	case record.EventStepSucceeded:
		if housekeeping(payload.Step) {
			return ""
		}
		mark = p.styled(green, "✓")
	case record.EventStepFailed:
		mark = p.styled(red, "✗")
	}
	return fmt.Sprintf("%s %-10s %s  %s", mark, payload.Step, p.styled(dim, fmt.Sprintf("%6s", figure.Elapsed(payload.DurationMS))), text.Line(payload.Message, 160))
}

// paint replaces the live lines, with settled printed above them. Wrapping is off
// while they are drawn, so the terminal clips each to one row, whatever its width.
func (p *progress) paint(settled string) {
	var screen strings.Builder
	if p.painted > 0 {
		fmt.Fprintf(&screen, "\r\x1b[%dA\x1b[J", p.painted)
	}
	screen.WriteString(settled)
	// Lines that scrolled off the screen could not be painted over.
	const mostShown = 12
	if p.painted = min(len(p.steps), mostShown); p.painted > 0 {
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		spinner := p.styled(cyan, string(frames[int(time.Since(p.began)/repaintEvery)%len(frames)]))
		usage := p.total
		screen.WriteString("\x1b[?7l")
		for i, step := range p.steps {
			if i < mostShown {
				fmt.Fprintf(&screen, "%s %-10s %6s  %s\n", spinner, step.name, figure.Elapsed(time.Since(step.began).Truncate(time.Second).Milliseconds()), step.activity)
			}
			usage = usage.Add(step.earlier).Add(step.current)
		}
		for _, line := range p.tasks.upcoming() {
			screen.WriteString(p.styled(dim, line) + "\n")
			p.painted++
		}
		footer := fmt.Sprintf("  run %s%s · %s · %s", p.run, p.tasks.tally(), figure.Elapsed(time.Since(p.began).Truncate(time.Second).Milliseconds()), spending(usage))
		screen.WriteString(p.styled(dim, footer) + "\n\x1b[?7h")
		p.painted++
	}
	p.out.WriteString(screen.String()) //nolint:errcheck // Progress is best effort.
}

// Select Graphic Rendition codes.
const dim, red, green, yellow, cyan = 2, 31, 32, 33, 36

func (p *progress) styled(code int, s string) string {
	if !p.colour {
		return s
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, s)
}
