// Package sandbox runs commands and file operations with only the rights they were given.
//
// A program calls [Main] first, makes a [Pool] with [New], and takes a [Worker] from
// [Pool.Lease] for each line. Three processes take part, all of the same binary:
//
//	daemon   holds the key, checks the rights and has the backend turn them into kernel rules
//	keeper   outside the sandbox; kills all that is below it once the daemon or the worker is gone,
//	         and changes the modes, owners and times of files for commands, inside the write roots
//	worker   inside the sandbox; starts commands, opens files, and is reused for the same rights
//
// A backend (see backend.go) starts workers and confines them: landlock, or host.
//
// A command shares its worker's sandbox and so can kill or stop it. It cannot reach the keeper.
//
// The sandbox does not hide the names, sizes or times of files, or the command lines of other
// processes. The host backend confines nothing. docs/security.md has the whole list.
package sandbox
