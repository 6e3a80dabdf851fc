package checkpoint

import "runtime"

// thread is a thread of the daemon that has given up rights for good.
type thread struct {
	calls   chan func() error
	results chan error
}

// startThread calls restrict on a thread that runs nothing but its calls, and ends with stop.
func startThread(restrict func() error) (*thread, error) {
	th := &thread{calls: make(chan func() error), results: make(chan error)}
	go func() {
		runtime.LockOSThread()
		for f := range th.calls {
			th.results <- f()
		}
	}()
	if err := th.call(restrict); err != nil {
		th.stop()
		return nil, err
	}
	return th, nil
}

func (th *thread) call(f func() error) error {
	th.calls <- f
	return <-th.results
}

// stop does nothing for nil.
func (th *thread) stop() {
	if th != nil {
		close(th.calls)
	}
}

// confined calls f with a command's access to the root's files, and with none to other files.
func (t *tree) confined(f func() error) error {
	root, err := t.statRoot()
	if err != nil {
		return err
	}
	if t.thread == nil || t.threadRoot != root.Inode { // a Landlock rule stays with the folder that it was made for
		t.thread.stop()
		t.threadRoot = root.Inode
		t.thread, err = startThread(func() error {
			if err := restrictToRoot(t.root); err != nil {
				return err
			}
			return t.store.takeCommandsIDs()
		})
		if err != nil {
			return err
		}
	}
	return t.thread.call(f)
}
