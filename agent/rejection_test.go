package agent

import "testing"

func TestRejectedFlag(t *testing.T) {
	t.Parallel()
	for stderr, want := range map[string]string{
		"error: unknown option '--new'":                                     "--new",
		"warning: old\nerror: unexpected argument '-s' found":               "-s",
		"Unknown arguments: new, other":                                     "--new",
		"run\n\nOptions:\n  --help  help\n  --old  old\n  --newer  newer\n": "--new",
		"run\n\nOptions:\n  --help  help\n  --old  old\n  --new  new\n":     "",
		"the tool said: unknown option '--x'":                               "",
	} {
		if got := rejectedFlag(stderr, []string{"cli", "--old", "value", "--new"}); got != want {
			t.Errorf("rejectedFlag(%q) = %q, want %q", stderr, got, want)
		}
	}
}
