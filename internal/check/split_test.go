package check

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/record"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		" go  test ./... \n":           {"go", "test", "./..."},
		`A=1 B="x y" make C=2`:         {"A=1", "B=x y", "make", "C=2"},
		`sh -c 'a && b | $(c)'`:        {"sh", "-c", "a && b | $(c)"},
		`echo "" a\ b "q\"" $HOME * ~`: {"echo", "", "a b", `q"`, "$HOME", "*", "~"},
		`.venv\Scripts\python -k a\|b`: {`.venv\Scripts\python`, "-k", "a|b"},
		"echo " + quoted("it's; ok"):   {"echo", "it's; ok"},
	} {
		if got, err := Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, %v, want %q", line, got, err, want)
		}
	}
}

func TestSplitRefuses(t *testing.T) {
	for line, want := range map[string]string{
		"a && b": "sh -c 'a && b'", "a|b": "sh -c", "a; b": "sh -c", "a 2>x": "sh -c", "a $(b)": "sh -c", "a `b`": "sh -c", "a\nb": "sh -c",
		"a 'b": "unclosed", " ": "no program", "A=1": "no program",
	} {
		if _, err := Split(line); !errors.Is(err, record.InvalidConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("Split(%q) = %v, want an error with %q", line, err, want)
		}
	}
}
