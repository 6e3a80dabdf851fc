#!/bin/sh
# ssh reads no proxy variable, and takes ~ from the account and not from HOME. This starts the real
# ssh, scp or sftp with a config that sets both right.
name=${0##*/}
real=
IFS=:
set -f
for dir in $PATH; do
	if [ -x "$dir/$name" ] && ! [ "$dir/$name" -ef "$0" ]; then
		real=$dir/$name
		break
	fi
done
unset IFS
if [ -z "$real" ]; then
	echo "$name: command not found" >&2
	exit 127
fi
# A config that the caller names replaces ours.
case " $* " in
*[Pp]roxy[Cc]ommand* | *[Pp]roxy[Jj]ump* | *" -J"* | *localhost* | *127.0.0.1*) ;;
*" -F"*) set -- -o 'ProxyCommand="$WARDGATE_SELF" connect %h %p' "$@" ;;
esac
exec "$real" -F "${0%/*}/../ssh_config" "$@"
