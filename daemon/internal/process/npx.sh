#!/bin/sh
# npm's script shell while mcpmux asks what npx would run. It is called with
# -c COMMAND. Install scripts go to the real shell; the final command is only
# reported, in fields that end in a zero byte.
token=$MCPMUX_NPX_TOKEN
unset MCPMUX_NPX_TOKEN npm_config_script_shell
[ "$npm_lifecycle_event" = npx ] || exec sh "$@"
[ $# = 2 ] && printf '%s\0' "$token" "$PWD" "$2" && /usr/bin/env -0 && printf %s "$token"
