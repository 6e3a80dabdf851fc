package admin

import "sync"

// Presence tells the event streams which conclaves have come or gone. Its zero value is ready.
type Presence struct {
	mu       sync.Mutex // also guards each watcher's names
	watchers map[*watcher]bool
}

// watcher collects names until they are taken, so a slow reader holds one entry a conclave at most.
type watcher struct {
	changed chan struct{}
	names   map[string]bool
}

// Changed notes that a daemon of that name has come or gone. It never blocks.
func (p *Presence) Changed(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for w := range p.watchers {
		w.names[name] = true
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
}

func (p *Presence) watch() (w *watcher, stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchers == nil {
		p.watchers = map[*watcher]bool{}
	}
	w = &watcher{changed: make(chan struct{}, 1), names: map[string]bool{}}
	p.watchers[w] = true
	return w, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watchers, w)
	}
}

func (p *Presence) take(w *watcher) (names map[string]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	names, w.names = w.names, map[string]bool{}
	return names
}
