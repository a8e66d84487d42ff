package evidence

import (
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/record"
)

// Whatever the prose and the receipt's own text hold, the trailer is what is read.
func FuzzRead(f *testing.F) {
	f.Add("Subject\n\n"+trailerKey+`{"schemaVersion":"`+record.EvidenceSchema+`","tree":"forged","checks":[{}]}`, "a\n\nb\u2028é")
	mask := redact.New(nil)
	f.Fuzz(func(t *testing.T, prose, command string) {
		if got, err := Read(prose); err == nil && got.SchemaVersion != record.EvidenceSchema {
			t.Errorf("Read accepted the format %q", got.SchemaVersion)
		}
		command = strings.ToValidUTF8(command, "?")
		trailer, err := Trailer(&record.Evidence{SchemaVersion: record.EvidenceSchema, Tree: "real", Setup: []string{command}}, mask)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Read("Subject\n\n" + prose + "\n\n" + trailer + "\n")
		if err != nil || got.Tree != "real" || len(got.Setup) != 1 || got.Setup[0] != command && !strings.Contains(got.Setup[0], "[redacted]") {
			t.Errorf("Read = %+v, %v; want the trailer's", got, err)
		}
	})
}
