#!/bin/sh
# Builds the three programs, runs a broker and a conclave on loopback, and plays an agent and its operator.
set -eu
dir=$(mktemp -d)
pids=
# shellcheck disable=SC2086 # a list of ids
trap '[ -z "$pids" ] || kill $pids 2>/dev/null; wait; rm -rf "$dir"' EXIT
trap 'exit 130' INT TERM

echo "Building..."
"${MAKE:-make}" -s build BIN="$dir/bin" CLI_CONFIG="$dir/cli.yaml"
cp examples/demo/config.yaml "$dir"
if [ "$(uname)" != Linux ]; then # mode workspace needs the sandbox
	sed 's/mode: workspace/mode: auto-all/' examples/demo/config.yaml >"$dir/config.yaml"
fi
cd "$dir"
PATH="$dir/bin:$PATH"

# await FILE TEXT waits until a program has logged the text.
await() {
	tries=0
	until grep -q "$2" "$1"; do
		[ $((tries += 1)) -lt 300 ] || { cat "$1" >&2; exit 1; }
		sleep 0.1
	done
}

# show CODE COMMAND... prints a command, runs it, and fails unless it exits with that code.
show() {
	want=$1 got=0
	shift
	printf '\n$'
	for word; do
		case $word in *[!a-zA-Z0-9_./-]*) printf ' "%s"' "$word" ;; *) printf ' %s' "$word" ;; esac
	done
	echo
	"$@" 2>&1 || got=$?
	[ "$got" -eq 0 ] || echo "[exit $got]"
	[ "$got" -eq "$want" ]
}

key() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
CODER_KEY=$(key) CODE_KEY=$(key)
export CODER_KEY CODE_KEY
mkdir -p project/src
printf 'def add(a, b):\n    return a - b  # TODO: the sign\n' >project/src/calc.py
echo 'TODO: write the manual' >project/notes.md

: >broker.log
wardgate >broker.log 2>&1 &
pids=$!
await broker.log listening
url=$(sed -n 's/.*"listening","url":"\([^"]*\)".*/\1/p' broker.log)

printf 'server: %s\nkey_env: CODER_KEY\n' "$url" >cli.yaml
printf 'server: %s\nname: code\nkey_env: CODE_KEY\nworking_dir: %s\nstate_dir: %s\n' "$url" "$dir/project" "$dir/conclave-state" >conclave.yaml
waits=75
if [ "$(uname)" != Linux ]; then
	echo "Only Linux has the kernel sandbox, so here the conclave runs without one."
	echo 'sandbox: {backend: host}' >>conclave.yaml
	waits=126 # there are no jobs in which a line could go on
fi
: >conclave.log
conclave -config conclave.yaml >conclave.log 2>&1 &
pids="$! $pids"
await conclave.log msg=connected
await broker.log 'conclave connected'

printf '\n# An allowed pipeline, a template, and a line of which one segment is denied.'
show 0 wardgate-cli exec code "grep -rn TODO . | sort | head -20"
show 0 wardgate-cli run code search "*.md"
show 126 wardgate-cli exec code "ls && rm notes.md"

printf '\n# A mistake, and its undo.'
show 0 wardgate-cli exec code "sed -i 's/a - b/a + b/' src/calc.py; echo >notes.md; mv src old"
id=$(wardgate changes | sed -n '2s/ .*//p')
show 0 wardgate-cli changes --diff code "$id"
show 0 wardgate-cli undo code "$id"
show 0 wardgate-cli exec code "cat notes.md src/calc.py"

printf '\n# A change to a file that your shell would obey is taken back, and waits for the operator.'
show "$waits" wardgate-cli exec --no-wait code "echo 'export PATH=bin:\$PATH' >.envrc"
id=$(wardgate approvals list | sed -n '2s/ .*//p')
show 0 wardgate approvals view "$id"
show 0 wardgate approvals approve "$id"
await conclave.log 'protected files was answered'
show 0 wardgate-cli exec code "cat .envrc"

printf '\n# All of it is on a signed record.'
show 0 wardgate audit list
show 0 wardgate audit verify
