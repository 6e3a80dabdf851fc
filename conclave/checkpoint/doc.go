// Package checkpoint keeps what the write roots held before each action, tells what an action changed, takes that
// back, and holds back changes to protected files. [Open] gives a [Store]; [Store.Begin] and [Line.End] enclose
// each action that can write.
//
// Each root has a tree: an index of its files in memory, a pack of their contents, and a journal from which the
// index and the history are read after a restart. inotify(7) says which names to look at again, and a full walk stands
// in for it at the start and after an overflow. What differs from the index is a change, and belongs to the actions
// that were running, or to none.
//
// Every file is reached from its root, one name at a time, without following a link. The thread that does so has the
// commands' user, and Landlock holds it to that root.
//
// It cannot tell who wrote a file. It does not keep times or extended attributes, or what is in a folder that is left
// out. A protected file is in its changed state until the next patrol.
package checkpoint
