# new_log creates an empty log of a kind and sets $log, with the shell alone.
new_log() {
	number=0
	while log=$home/out/$1.$$-$number; ! (set -C && : >"$log") 2>/dev/null; do
		[ -e "$log" ] || return 1
		number=$((number + 1))
	done
}
