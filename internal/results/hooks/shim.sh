#!/bin/sh
# Stands in for a tool on PATH, so that the hooks hold even where a Makefile or
# a script sets the tool's variables anew.
tool=${0##*/} shims=${0%/*}
home=${shims%/bin/*}

# Off PATH first: a version manager would otherwise come back here for ever.
rest=$PATH: kept=
while [ -n "$rest" ]; do
	[ "${rest%%:*}" = "$shims" ] || kept=$kept${rest%%:*}:
	rest=${rest#*:}
done
PATH=${kept%:}
[ -z "${MILLRUN_INSIDE-}" ] || exec "$tool" "$@"
. "$home/log.sh"

go_test() {
	case " $* ${GOFLAGS-} " in
	*" -exec"[\ =]* | *" --exec"[\ =]* | *" -c "* | *" -list"[\ =]* | *" -n "*) exec go "$@" ;;
	esac
	read -r flags <"$home/goflags"
	[ -z "${GOFLAGS-}" ] || GOFLAGS="$flags $GOFLAGS"
	go "$@"
	status=$?
	new_log gostatus && echo "$status" >"$log"
	exit "$status"
}

# Cargo's quiet output names no test, so it is made quiet afterwards instead.
cargo_test() {
	case " $* " in
	*" --no-run "* | *" --list "* | *" --help "* | *" -h "* | *" --message-format"* | *" --format"[\ =]json*) exec cargo "$@" ;;
	*" --no-fail-fast "*) keep_going= ;;
	*) keep_going=--no-fail-fast ;;
	esac
	quiet= previous=
	for arg; do
		shift
		case "$previous $arg" in
		*" -q" | *" --quiet" | *" --format=terse") quiet=1 ;;
		"--format terse") quiet=1; set -- "$@" pretty ;;
		*" test" | *" t") set -- "$@" "$arg" $keep_going; keep_going= ;;
		*) set -- "$@" "$arg" ;;
		esac
		previous=$arg
	done
	new_log cargo || exec cargo "$@"
	# A file, since a daemon that a test leaves behind would hold a pipe open.
	trap : TERM
	MILLRUN_INSIDE=1 CARGO_TERM_QUIET=false cargo "$@" >>"$log" 2>&1
	status=$?
	if [ -n "$quiet" ]; then
		LC_ALL=C sed -E '/^test .* \.\.\. ok$/d; /^ +(Compiling|Finished|Running|Doc-tests) /d' "$log"
	else
		cat "$log"
	fi
	printf '\ncargo ended with %s\n' "$status" >>"$log"
	exit "$status"
}

case $tool in
go)
	if [ "${1-}" = test ] || [ "${1-} ${3-}" = "-C test" ]; then go_test "$@"; fi
	;;
cargo)
	for arg; do
		case $arg in
		test | t) cargo_test "$@" ;;
		[+-]*) ;;
		*) break ;;
		esac
	done
	;;
node)
	case ${NODE_OPTIONS-} in
	*"$home/"*) ;;
	*) export NODE_OPTIONS="--require \"$home/node.cjs\" ${NODE_OPTIONS-}" ;;
	esac
	for arg; do
		case $arg in
		--test) echo '{"runner":"node","end":true}' >"$home/out/events.node" ;;
		-*) ;;
		*) break ;;
		esac
	done
	;;
*)
	case ${PYTHONPATH-} in
	"$home/python"*) ;;
	*) export PYTHONPATH="$home/python${PYTHONPATH:+:$PYTHONPATH}" ;;
	esac
	;;
esac
exec "$tool" "$@"
