// Package inotify is the daemon's use of inotify(7), on Linux. [New] makes an instance, whose events are read when
// they matter: it has no goroutine. It is not safe for concurrent use, and does not watch folders recursively.
package inotify
