#!/bin/sh
# Stands in for every hook of a hardened git, and never runs the repository's own.
# Where the repository has that hook, this fails and says why. It does the work of Git LFS's hooks.
name=${0##*/}
hook=$(unset GIT_CONFIG_PARAMETERS && git rev-parse --git-path "hooks/$name") || exit
if [ ! -x "$hook" ]; then
	# Git LFS cannot install its hooks during a hardened clone, but it does mark the repository.
	[ "$name" = pre-push ] && git config lfs.repositoryformatversion >/dev/null || exit 0
elif grep -qvE '^(#|$|command -v git-lfs .*exit 2; }$|git lfs '"$name"' "\$@"$)' "$hook" || [ ! -r "$hook" ]; then
	echo "wardgate: the $name hook ($hook) was not run: $WARDGATE_GIT_REASON" >&2
	exit 1
elif ! grep -q '^git lfs' "$hook"; then
	exit 0
fi
exec git lfs "$name" "$@"
