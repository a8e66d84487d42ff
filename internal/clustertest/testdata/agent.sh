# The agent of every machine. It logs its call and its prompt, then runs the
# test's script for its task or role, which may use the functions here.
step=${MILLRUN_TASK:-$MILLRUN_ROLE}
agent=$1
prompt="$LOG/$MILLRUN_RUN.$step.$MILLRUN_ATTEMPT"
cat >"$prompt"
echo "$MILLRUN_RUN $step $MILLRUN_ATTEMPT $MACHINE $agent" >>"$LOG/calls"

plan() { echo '{"confidence":"high","name":"'"${1:-$MILLRUN_RUN}"'","proposal":"A file is missing.","design":"Add it.","tasks":["Add it"],"criteria":["It is there"]}'; }
finished() { echo '{"status":"done","summary":"Added it.","done":[1]}'; }
review() { echo '{"verdict":"approve","score":'"${1:-90}"',"aspects":{"types":90,"patterns":90,"tests":90,"security":90,"architecture":90},"criteria":[{"id":1,"met":true,"evidence":"work:1"}]}'; }

# hold NAME waits until the test releases that name.
hold() {
	echo "$MACHINE" >"$LOG/held-$1"
	until [ -e "$LOG/released-$1" ]; do sleep 0.1; done
}
first() { [ "$MILLRUN_ATTEMPT" = 1 ]; }

usual() {
	case $step in
	architect) plan ;;
	developer) echo "$MILLRUN_RUN by $MACHINE" >>work && finished ;;
	reviewer) review ;;
	*) echo "$MACHINE" >"$step.txt" && echo "made $step" ;;
	esac
}

if [ -e "$SCRIPTS/$step" ]; then . "$SCRIPTS/$step"; else usual; fi
