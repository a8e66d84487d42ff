package codex

import "testing"

func TestBareCommand(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		`/bin/bash -c 'go test ./...'`:       `go test ./...`,
		`/usr/bin/zsh -lc ls`:                `ls`,
		`/bin/bash -c "sed 's/\\n/\"/' \$f"`: `sed 's/\n/"/' $f`,
		`/bin/sh -c 'echo '"'"'é\n'"'"`:      `echo 'é\n'`,
		`/bin/sh -c 'echo $0' name`:          `/bin/sh -c 'echo $0' name`,
		`gcc -c 'a b.c'`:                     `gcc -c 'a b.c'`,
	} {
		if got := bareCommand(line); got != want {
			t.Errorf("bareCommand(%s) = %s, want %s", line, got, want)
		}
	}
}
