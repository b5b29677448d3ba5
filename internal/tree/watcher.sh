# Ends the servers of a daemon or shim that has died. It is a shell script because
# a shell takes far less memory than a second Go process, and is at hand even when
# the daemon is a library in some other program.
#
# Each line on stdin lists the process groups to end, as they are now. The end of
# stdin means that the starter is gone. list_marked and find_group come before this.
trap '' HUP INT QUIT TERM PIPE
prefix=$1 gone=$2
echo ready
exec >/dev/null

groups=
while read -r line; do
	groups=$line
done

# Prints the marked processes whose starter has gone, but for those that are spared
# or in a group that is known. One that leads a group comes as that group, with a minus.
list_orphans() {
	list_marked | while IFS=' .' read -r pid _ starter within _; do
		[ "$starter" != "$gone" ] && find_group "$starter" && continue
		find_group "$pid" || continue
		case " $groups " in *" $found "*) continue ;; esac
		if [ "$within" = 0 ] && [ "$found" = "$pid" ]; then
			echo "-$pid"
		elif [ "$within" = 0 ] || [ "$within" = "$found" ]; then
			echo "$pid"
		fi
	done
}

# Signals what is left, and fails if nothing is. A group that is seen to be gone
# is forgotten, since its id may be given to another.
signal() {
	left=
	for group in $groups; do
		kill -s "$1" -- "-$group" && left="$left $group"
	done
	groups=$left
	for pid in $(list_orphans); do
		kill -s "$1" -- "$pid" && left="$left $pid"
		case $pid in -*) groups="$groups ${pid#-}" ;; esac
	done
	[ -n "$left" ]
}

# Waits for two seconds, and fails as soon as nothing is left.
outlast() {
	signal CONT || return
	sleep 2 3>&- &
	timer=$!
	while find_group "$timer"; do
		sleep 0.05
		signal CONT || { kill -s KILL "$timer"; return 1; }
	done
	return 0
}

# KILL comes more than once, for what was forked meanwhile.
end() { outlast && signal TERM && outlast && signal KILL && signal KILL && signal KILL; }

end
# The next daemon waits for this lock.
exec 3>&-
# A shim that is killed with the daemon may die a moment later, with no watcher of its own yet.
if [ "$gone" != 0 ] && [ -n "$(list_marked)" ]; then
	sleep 0.5
	end
fi
