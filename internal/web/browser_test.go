//go:build integration && unix

package web_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/millrun/millrun/internal/gittest"
	scripted "github.com/millrun/millrun/millruntest"
)

// program is the built binary, in a repository, with scripted models for agents.
type program struct {
	t          *testing.T
	path, repo string
	env        []string
	server     struct{ URL, Link, Token string }
}

func newProgram(t *testing.T, agents map[string]func(scripted.ModelRequest) scripted.Reply) *program {
	t.Helper()
	dir := t.TempDir()
	p := &program{t: t, path: filepath.Join(dir, "millrun"), repo: filepath.Join(dir, "greeter")}
	if output, err := exec.Command("go", "build", "-o", p.path, "github.com/millrun/millrun/cmd/millrun").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	config := "[prices.scripted]\ninput = 30\noutput = 150\n"
	for name, script := range agents {
		model, err := scripted.NewModel(script)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(model.Close)
		config += fmt.Sprintf("[agents.%s]\nkind = 'openai'\nmodel = 'scripted'\nbase_url = '%s/v1'\n", name, model.URL())
	}
	gittest.Write(t, dir, map[string]string{"config.toml": config})
	p.env = append(gittest.Env(t), "MILLRUN_CONFIG="+filepath.Join(dir, "config.toml"))
	repo := gittest.New(t, map[string]string{
		"greet.sh":     "#!/bin/sh\n# Prints a greeting.\necho 'Hello'\n",
		"test.sh":      "#!/bin/sh\n./greet.sh | grep Hello\n",
		"millrun.toml": "checks = ['./test.sh']\nroles = {architect.agent = 'architect', developer.agent = 'developer', reviewer.agent = 'reviewer'}\n",
	})
	if err := os.Rename(repo, p.repo); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *program) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.t.Context(), p.path, args...)
	cmd.Dir, cmd.Env = p.repo, p.env
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

func (p *program) start(cmd *exec.Cmd) {
	p.t.Helper()
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = cmd.Wait() })
}

// serve starts the server, and returns a browser that has followed the printed link.
func (p *program) serve(flags ...string) *tab {
	p.t.Helper()
	cmd := p.command(append([]string{"serve", "--listen", "127.0.0.1:0", "--json"}, flags...)...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		p.t.Fatal(err)
	}
	p.start(cmd)
	if err := json.NewDecoder(stdout).Decode(&p.server); err != nil {
		p.t.Fatal(err)
	}
	origin, _, _ := strings.Cut(p.server.Link, "/?")
	b := newTab(p.t, origin)
	b.do(chromedp.Navigate(p.server.Link))
	return b
}

func TestInChromium(t *testing.T) {
	// The agent "held" takes each reply from the test, when the test is ready.
	replies := make(chan scripted.Reply)
	p := newProgram(t, map[string]func(scripted.ModelRequest) scripted.Reply{
		"architect": scripted.Script(
			scripted.ReadFile("greet.sh"),
			scripted.Say(saying(question, "Whom should it greet when no name is given?")), // An unsure architect is sent to look once more.
			scripted.Say(saying(question, "Whom should it greet when no name is given?")),
			scripted.Say(saying(plan, "greet.sh takes a name, and greets the world without one.")),
		),
		"developer": scripted.Script(
			scripted.WriteFile("greet.sh", "#!/bin/sh\n# Prints a greeting.\necho \"Hi, $1\"\n"), scripted.Say(saying(done, "It takes a name.")),
			scripted.WriteFile("greet.sh", "#!/bin/sh\n# Prints a greeting.\nname=${1:-world}\necho \"Hello, $name\"\n"), scripted.Shell("./test.sh"),
			scripted.Say(saying(done, "greet.sh takes a name, and greets the world when none is given.")),
		),
		"reviewer": scripted.Script(scripted.Say(saying(review, "greet.sh:4"))),
		"held": func(scripted.ModelRequest) scripted.Reply {
			select {
			case reply := <-replies:
				return reply
			case <-t.Context().Done():
				return scripted.Hang()
			}
		},
		"worker": func(request scripted.ModelRequest) scripted.Reply {
			if request.Turn == 0 {
				return scripted.Shell("echo done > $(mktemp part.XXXXXX)")
			}
			return scripted.Say("Done.")
		},
	})
	b := p.serve()
	b.sees("main", "No runs yet")

	startAndAnswer(b)
	b.sees(".decision", "The change needs your approval")
	b.look("run")
	killAndRecover(p, b, replies)
	drawGoal(p, b)
	approveAndMerge(p, b)
	for _, page := range []string{"spend", "agents", "settings"} {
		b.open("/" + page)
		b.look(page)
	}

	b.write("[name=overall_score]", "85\r")
	b.sees("[role=status]", "Saved.")
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refusals != 1 {
		t.Errorf("Chromium logged %d refusals, want only that of the bad timeout", b.refusals)
	}
}

func startAndAnswer(b *tab) {
	b.do(chromedp.KeyEvent("n"))
	b.sees("h1", "New run")
	b.write("[name=prompt]", "Greet a person by name")
	b.click("[value=archive]")
	b.click("summary")
	b.write("[name=name]", "greet")
	b.write("[name=timeout]", "2")
	b.click("#start button")
	b.sees("#start .outcome", "timeout must be a length of time")
	b.look("new")
	b.write("[name=timeout]", "h\r")

	b.sees("h1", "Greet a person by name")
	b.sees(".decision", "Whom should it greet")
	b.look("question")
	b.write("#answer textarea", "The world.")
	b.click("#answer button")
}

func killAndRecover(p *program, b *tab, replies chan<- scripted.Reply) {
	reply := func(next scripted.Reply) {
		select {
		case replies <- next:
		case <-b.ctx.Done():
			p.t.Fatal("the agent never asked the model")
		}
	}
	b.open("/")
	cmd := p.command("implement", "--id", "farewell", "--agent", "held", "Say goodbye too "+hostile)
	p.start(cmd)
	b.sees("#under-way", "Say goodbye too")
	b.look("board")
	b.do(chromedp.KeyEvent("jj\r"))
	b.sees("h1", "Say goodbye too")

	// What a person has opened and typed outlasts every update, up to the kill.
	b.click("#step-architect summary")
	b.write("#steer textarea", "Half a thou")
	reply(scripted.Say(saying(plan, "Add a farewell.")))
	reply(scripted.WriteFile("bye.txt", "Goodbye\n"))
	reply(scripted.Hang())
	b.sees("#doing-developer", "bye.txt")
	b.until("document.querySelector('#step-architect').open")
	b.sees("#step-architect", "Attempt 1: succeeded")
	if err := cmd.Process.Kill(); err != nil {
		p.t.Fatal(err)
	}
	b.sees(".decision", "The run was interrupted")
	b.do(chromedp.KeyEvent("ght"))
	b.until("document.activeElement.value === 'Half a thought'")
	b.look("recovery")

	b.click(".decision a")
	b.sees(".patch", "+Goodbye")
	b.click("[value=recover]")
	reply(scripted.Say(saying(done, "Finished it.")))
	reply(scripted.Say(saying(review, "bye.txt:1")))
	b.sees(".decision", "The change is on the branch")
	if branch := gittest.Git(p.t, p.repo, "branch", "--list", "--format=%(refname)", "millrun/*"); gittest.Git(p.t, p.repo, "show", branch+":bye.txt") != "Goodbye" {
		p.t.Errorf("%s lacks the edit from before the kill", branch)
	}

	cmd = p.command("implement", "--id", "regret", "--agent", "held", "Say more")
	p.start(cmd)
	reply(scripted.Say(saying(plan, "Add more.")))
	reply(scripted.WriteFile("half.txt", "Half\n"))
	reply(scripted.Hang())
	if err := cmd.Process.Kill(); err != nil {
		p.t.Fatal(err)
	}
	b.open("/runs/regret/diff")
	b.sees("#files", "half.txt")
	b.click("[value=discard]")
	reply(scripted.Hang())
	b.sees(".empty", "No changed file")
	b.click("[value=cancel]")
	b.sees(".decision", "The run was cancelled")
}

func drawGoal(p *program, b *tab) {
	var tasks []string
	for _, task := range [][3]string{
		{"words", "Collect the greetings", ""}, {"locale", "Read the locale", ""}, {"french", "Greet in French", `"words","locale"`},
		{"welsh", "Greet in Welsh", `"words"`}, {"manual", "Write the manual", `"french","welsh","locale"`},
	} {
		tasks = append(tasks, fmt.Sprintf(`{"id":%q,"title":%q,"objective":"Add a part.","dependencies":[%s]}`, task[0], task[1], task[2]))
	}
	dir := p.t.TempDir()
	gittest.Write(p.t, dir, map[string]string{"plan.json": `{"tasks":[` + strings.Join(tasks, ",") + "]}"})
	if output, err := p.command("goal", "--queue", "--id", "tongues", "--agent", "worker", "--plan", filepath.Join(dir, "plan.json"), "Greet in three tongues").CombinedOutput(); err != nil {
		p.t.Fatalf("%v: %s", err, output)
	}
	b.open("/runs/tongues")
	b.until("document.querySelectorAll('.graph .good').length === 5 && document.querySelectorAll('.graph path').length === 6")
	b.sees(".decision", "The change is on the branch")
	b.look("goal")
}

func approveAndMerge(p *program, b *tab) {
	for _, page := range []string{"plan", "checks", "activity", "log", "diff"} {
		b.open("/runs/greet/" + page)
		b.until("!document.body.innerText.includes('Loading…')")
		b.look(page)
	}
	b.sees(".patch", "-echo 'Hello'")
	b.click(".parts a:last-child")
	b.sees(".patch", `-echo "Hi, $1"`)
	b.click("[value=approve]")
	b.sees(".decision", "The change is on the branch")
	b.click(".decision summary")
	b.click("[value=merge]")
	b.sees(".decision", "Merged into main")
	if got := gittest.Git(p.t, p.repo, "show", "main:greet.sh"); !strings.Contains(got, "${1:-world}") {
		p.t.Errorf("main has:\n%s", got)
	}
}
