//go:build !linux

package secretfiles

import "os"

// watcher watches nothing on this system, so every folder is polled.
type watcher struct{}

func newWatcher() *watcher                  { return &watcher{} }
func (*watcher) close()                     {}
func (*watcher) add(*folder, *os.File) bool { return false }
func (*watcher) remove(*folder)             {}
func (*watcher) readEvents()                {}
func (*watcher) changed(*tree) []*folder    { return nil }
