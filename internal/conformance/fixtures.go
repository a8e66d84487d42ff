package conformance

import (
	"embed"
	"io/fs"
	"os"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/millruntest"
)

//go:embed testdata/recordings
var recordings embed.FS

func (k *kind) recording(t millruntest.T, files fs.FS, name string) []byte {
	output, err := fs.ReadFile(files, "testdata/recordings/"+k.name+"/"+name+".jsonl")
	agenttest.Must(t, err)
	return output
}

// fixtures replays each recording through the parser, and starts no process.
func (k *kind) fixtures(files fs.FS) []test {
	var tests []test
	for _, row := range k.recordings {
		tests = append(tests, test{row.Name, func(t millruntest.T) {
			anyProgram, err := os.Executable()
			agenttest.Must(t, err)
			row.Check(t, agent.Replayed(k.at(anyProgram), k.recording(t, files, row.Name), row.Exit), agenttest.Request(t))
		}})
	}
	return tests
}
