package hub

import "slices"

// Daemons returns the IDs of the daemons of a name that take commands. [wire.Start.Daemon] picks one.
func (h *Hub) Daemons(name string) (ids []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.links[name] {
		if l.ready() && !slices.Contains(ids, l.hello.ID) { // it may know this broker by two addresses
			ids = append(ids, l.hello.ID)
		}
	}
	return ids
}

// Daemon returns the ID of the daemon that was sent the action.
func (r *Running) Daemon() string { return r.link.hello.ID }
