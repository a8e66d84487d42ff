#!/bin/sh
# The go command runs each test binary through this. It keeps the binary's
# framed output, and prints what the user's own flags would have printed.
home=${0%/*} binary=$1
shift
. "$home/log.sh"
emulator=$(command -v "go_${GOOS-}_${GOARCH-}_exec")
case $binary in *.test) ;; *) exec ${emulator:+"$emulator"} "$binary" "$@" ;; esac
# Only grep's own "no" counts: the results must not depend on what is on PATH.
if [ -n "${MILLRUN_INSIDE-}" ] || { grep -q test2json "$binary" 2>/dev/null; [ $? = 1 ]; } || ! new_log gotest; then
	exec ${emulator:+"$emulator"} "$binary" "$@"
fi

verbose=false
for arg; do
	shift
	case $arg in
	-test.v) verbose=true ;;
	-test.v=*) verbose=${arg#*=} ;;
	*) set -- "$@" "$arg" ;;
	esac
done
pwd -P >"$log"
# A file, since a daemon that a test leaves behind would hold a pipe open.
trap : TERM QUIT
MILLRUN_INSIDE=1 ${emulator:+"$emulator"} "$binary" -test.v=test2json "$@" >>"$log" 2>&1
status=$?

export LC_ALL=C
case $verbose in
test2json) tail -n +2 "$log" ;;
true) tail -n +2 "$log" | tr -d '\016\017\026' | sed '/^=== NAME  *$/d' ;;
*) tail -n +2 "$log" | tr -d '\016\017' | awk '
	function release(name, i) { for (i = 1; i <= count[name]; i++) print held[name, i]; drop(name) }
	function drop(name, i) { for (i = 1; i <= count[name]; i++) delete held[name, i]; delete count[name] }
	{ mark = index($0, "\026") }
	!mark { if (test != "" && /^    /) held[test, ++count[test]] = $0; else print; next }
	{ if (mark > 1) print substr($0, 1, mark - 1); $0 = substr($0, mark + 1) }
	$1 == "===" { test = $3; next }
	$2 == "PASS:" || $2 == "SKIP:" { drop($3); test = ""; next }
	{ print }
	$2 == "FAIL:" { release($3); test = "" }
	END { for (name in count) release(name) }' ;;
esac
printf '\n\026exit %s\n' "$status" >>"$log"
exit "$status"
