#!/bin/sh
# ssh reads no proxy variable, and takes ~ from the account and not from HOME. This starts the real one with both set right.
bin=${0%/*}
real=
IFS=:
set -f
for dir in $PATH; do
	if [ -x "$dir/ssh" ] && ! [ "$dir/ssh" -ef "$0" ]; then
		real=$dir/ssh
		break
	fi
done
unset IFS
if [ -z "$real" ]; then
	echo "ssh: command not found" >&2
	exit 127
fi
# ssh refuses to include another user's file, which root's is in a user namespace that lacks root.
config=$bin/../ssh_config
if [ -O /etc/ssh/ssh_config ]; then
	config=$bin/../ssh_config_system
fi
case " $* " in
*[Pp]roxy[Cc]ommand* | *[Pp]roxy[Jj]ump* | *" -J"*) ;;
*" -F"*) set -- -o 'ProxyCommand="$WARDGATE_SELF" connect %h %p' "$@" ;;
esac
[ -d "$HOME/.ssh" ] || mkdir -m 700 "$HOME/.ssh"
exec "$real" -F "$config" "$@"
