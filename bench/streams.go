//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

func goRoot() string {
	return strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
}

// words returns 2 MiB of text, drawn from a vocabulary with a fixed seed.
func words(vocabulary string) string {
	choices, random := strings.Fields(vocabulary), rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for text.Len() < 2<<20 {
		text.WriteString(choices[random.IntN(len(choices))] + " ")
	}
	return text.String()
}

func prose() string {
	return words("the a test fails because its function returns an error when input is empty, so I will change that check and run it again. Next we read both files")
}

func otherScripts() string {
	return words("测试 失败 因为 函数 返回 错误 テスト 変更 проверка ошибка функция اختبار خطأ परीक्षण δοκιμή größer déjà 🙂 ✓")
}

// sourceCode is real code, full of the quotes, tabs and newlines that JSON escapes.
func sourceCode() string {
	var text strings.Builder
	for _, name := range must(filepath.Glob(filepath.Join(goRoot(), "src", "go", "*", "*.go"))) {
		text.Write(must(os.ReadFile(name)))
	}
	return text.String()
}

// streaming returns the place with an agent that prints messages of a size, cut from text.
func (p *place) streaming(messages, size int, text string) *place {
	file := must(os.Create(filepath.Join(p.folder, "stream.jsonl")))
	out := bufio.NewWriter(file)
	out.WriteString(`{"type":"thread.started","thread_id":"00000000-0000-4000-8000-000000000001"}` + "\n" + `{"type":"turn.started"}` + "\n")
	text = strings.Repeat(text, size/len(text)+2)
	for i := range messages {
		from := i * size % (len(text) - size)
		quoted := must(json.Marshal(strings.ToValidUTF8(text[from:from+size], "")))
		fmt.Fprintf(out, `{"type":"item.completed","item":{"id":"item_%d","type":"agent_message","text":%s}}`+"\n", i, quoted)
	}
	out.WriteString(`{"type":"turn.completed","usage":{"input_tokens":10,"cached_input_tokens":0,"output_tokens":5}}` + "\n")
	check(out.Flush())
	check(file.Close())
	return p.with("FAKE_REPLAY=" + file.Name())
}

// The ways to make runs at once, each of which must deliver its messages.

func (p *place) bySDK(runs, messages int) func() cost {
	return p.counting(runs*messages, "node", p.path("peers", "codex.mjs"), strconv.Itoa(runs))
}

func (p *place) byLibrary(runs, messages int) func() cost {
	return p.counting(runs*messages, "host", "run", strconv.Itoa(runs))
}

func (p *place) byCommand(messages int) func() cost {
	return func() cost {
		stream, stdout, err := os.Pipe()
		check(err)
		defer stream.Close()
		command := p.start(stdout, "millrun", "run", "--agent", "codex", "--stream", "jsonl", "Hello")
		check(stdout.Close())
		got := 0
		eachLine(stream, func(line []byte) {
			if isText(line) {
				got++
			}
		})
		took := command.cost()
		requireCount(command.Args, got, messages)
		return took
	}
}

func (p *place) byServer(runs, messages int) func() cost {
	return func() cost {
		served := p.serve(runs)
		var got atomic.Int64
		var clients sync.WaitGroup
		for range runs {
			clients.Go(func() {
				served.follow(served.begin(turnRequest), func(line []byte) {
					if isText(line) {
						got.Add(1)
					}
				})
			})
		}
		clients.Wait()
		requireCount(served.Args, int(got.Load()), runs*messages)
		return served.stop()
	}
}

// oneTurn compares a run through each interface with the SDK's, and returns the command's cost.
func (p *place) oneTurn(work string, messages int, want target) cost {
	defer p.remove()
	took := p.medians(p.bySDK(1, messages), p.byCommand(messages), p.byLibrary(1, messages), p.byServer(1, messages))
	for i, through := range []string{"CLI", "library", "HTTP"} {
		versus(work, through, took[i+1], "Codex SDK", took[0], want)
	}
	return took[1]
}

func trivialRun(s *stage) {
	s.newPlace().oneTurn("One trivial run", 1, target{4, 2})

	p := s.newPlace().with("FAKE_PACE_MS=1000")
	defer p.remove()
	took := s.medians(p.privately("node", p.path("peers", "codex.mjs"), "1"), p.privately("millrun", "run", "--agent=codex", "Hello"))
	row{
		work: "The same: memory that is the process's own, not its program file's", through: "CLI", ours: mebibytes(took[1].peakKiB),
		theirs: "Codex SDK: " + mebibytes(took[0].peakKiB), ratio: fmt.Sprintf("%.1f×", ratio(took[0].peakKiB, took[1].peakKiB)),
	}.print()
}

// privately returns a contender whose memory is what no other process could share, while its agent pauses.
func (p *place) privately(args ...string) func() cost {
	return func() (took cost) {
		command := p.start(nil, args...)
		defer command.cost()
		time.Sleep(700 * time.Millisecond)
		for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", command.Process.Pid))) {
			for child := range strings.FieldsSeq(string(must(os.ReadFile(list)))) {
				_, figure, _ := strings.Cut(string(must(os.ReadFile("/proc/"+child+"/status"))), "RssAnon:")
				must(fmt.Sscan(figure, &took.peakKiB))
			}
		}
		return took
	}
}

func manyEvents(s *stage) {
	const events, size = 100_000, 220
	usual := s.newPlace().streaming(events, size, prose()).oneTurn("100,000 events of 300 bytes", events, target{cpu: 2})
	s.newPlace().streaming(events, size, sourceCode()).oneTurn("The same, of source code", events, target{cpu: 2})
	s.newPlace().streaming(events, size, otherScripts()).oneTurn("The same, not ASCII", events, target{cpu: 2})

	p := s.newPlace().streaming(10*events, size, prose())
	defer p.remove()
	tenfold := s.medians(p.byCommand(10 * events))[0]
	within("1,000,000 events", "CLI", tenfold.cpu, "100,000", usual.cpu, 10)
	grown := ratio(tenfold.peakKiB, usual.peakKiB)
	row{"1,000,000 events, memory", "CLI", tenfold.String(), "100,000: " + usual.String(), fmt.Sprintf("%.2f× as much", grown), "flat", grown < 1.25}.print()
}

func largeEvents(s *stage) {
	s.newPlace().streaming(256, 200<<10, sourceCode()).oneTurn("256 events of 200 KiB, of source code", 256, target{cpu: 2})
	s.newPlace().streaming(8, 8<<20, sourceCode()).oneTurn("8 events of 8 MiB, of source code", 8, target{cpu: 2})
	huge := s.newPlace().streaming(1, 64<<20, prose()).oneTurn("One line of 64 MiB", 1, target{cpu: 2})
	p := s.newPlace().streaming(1, 64<<20/10, prose())
	defer p.remove()
	within("One line of 64 MiB", "CLI", huge.cpu, "a tenth of it", s.medians(p.byCommand(1))[0].cpu, 10)
}

func manyRuns(s *stage) {
	const runs, events = 200, 200
	p := s.newPlace().with("FAKE_EVENTS="+strconv.Itoa(events), "FAKE_PACE_MS=20")
	defer p.remove()
	took := s.medians(p.bySDK(runs, events), p.byLibrary(runs, events), p.byServer(runs, events))
	for i, through := range []string{"library", "HTTP"} {
		versus("200 runs at once, 200 paced events each", through, took[i+1], "Codex SDK", took[0], target{2, 2})
	}
}
