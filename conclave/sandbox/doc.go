// Package sandbox runs commands and file operations with only the rights they were given.
//
// A program calls [Main] first, makes a [Pool] with [New], and takes a [Worker] from
// [Pool.Lease] for each line. Three kinds of process take part, all of the same binary:
//
//	daemon   holds the key, checks the rights and has the backend turn them into kernel rules
//	keeper   one for each agent, outside the sandbox; holds the agent's namespaces as their pid 1,
//	         starts its workers, kills what a dead worker leaves, and changes the modes, owners and
//	         times of files for commands, inside the write roots
//	worker   one for each agent and set of rights, inside the sandbox; starts commands and opens
//	         files for any number of leases, and knows which lease each process belongs to
//
// A backend (see backend.go) gives each agent a machine and confines its workers: landlock, gvisor, or host.
//
// A command shares its worker's sandbox and so can kill or stop it, which ends the same agent's
// other commands with those rights. It cannot end the keeper.
//
// The sandbox does not hide the names, sizes or times of files outside /tmp. The host backend
// confines nothing. docs/security.md has the whole list.
package sandbox
