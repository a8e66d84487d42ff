//go:build unix

package agent_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/agenttest"
)

// BenchmarkStream measures from pipe to emit. Its cpu-ms leave the agent's out.
func BenchmarkStream(b *testing.B) {
	adapters := dialects(agenttest.Fake(b))
	for _, load := range []struct{ name, env string }{
		{"one event", "FAKE_EVENTS=1"},
		{"100000 events", "FAKE_EVENTS=100000"},
		{"64 MiB line", "FAKE_SIZE=67108864"},
	} {
		for _, dialect := range []string{"codex", "claude"} {
			b.Run(load.name+"/"+dialect, func(b *testing.B) {
				req := agenttest.Request(b, load.env, "MY_TOKEN=zq8Kd93mfPw7Lx2v")
				b.ReportAllocs()
				before := cpu(b)
				for b.Loop() {
					if _, err := agent.Run(b.Context(), adapters[dialect], req, func(agent.Event) {}); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric((cpu(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}

func cpu(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
