package check

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/redact"
)

func TestLiveOutputMasksASecretThatColourSplits(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery-staple"
	masker := redact.New([]string{"API_TOKEN=" + secret})
	coloured := secret[:7] + "\x1b[01;31m\x1b[K" + secret[7:13] + "\x1b(B\x1b[m" + secret[13:]
	printed := "naïve " + coloured + " ✓\nand " + coloured + " " + secret[:7]
	want := masker.String("naïve " + secret + " ✓\nand " + secret + " " + secret[:7])
	for size := 1; size <= len(printed); size++ {
		var shown strings.Builder
		out := newOutput(masker, "", func(chunk string) { shown.WriteString(chunk) })
		for chunk := range slices.Chunk([]byte(printed), size) {
			_, _ = out.Write(chunk)
		}
		out.close()
		if got := shown.String(); got != want || strings.Contains(got, "staple") {
			t.Fatalf("in chunks of %d bytes the live output is %q, want %q", size, got, want)
		}
	}
}
