# Ends the daemon's servers if the daemon dies. It is a shell script because a
# shell takes far less memory than a second Go process, and is at hand even when
# the daemon is a library in some other program.
#
# Each line on stdin lists the servers' process groups as they are now. The end
# of stdin means that the daemon is gone. list_marked is defined by the daemon.
trap '' HUP INT QUIT TERM PIPE
id=$1
echo ready
exec >/dev/null

groups=
while read -r line; do
	groups=$line
done

# Signals what is left, and fails if nothing is. A group that is seen to be gone
# is forgotten, since its id may be given to another.
signal() {
	left=
	for group in $groups; do
		kill -s "$1" -- "-$group" && left="$left $group"
	done
	groups=$left
	for pid in $(list_marked); do
		kill -s "$1" "$pid" && left="$left $pid"
	done
	[ -n "$left" ]
}

signal TERM || exit
for _ in 1 2 3 4 5 6 7 8 9 10; do
	sleep 0.05
	signal CONT || exit
done
# More than once, for what was forked meanwhile.
for _ in 1 2 3; do
	signal KILL || exit
	sleep 0.02
done
