package sandbox

// An agent's folder for temporary files lies deep in the state folder, and the path of a Unix socket may
// have only about 100 bytes. So where the folder cannot cover /tmp, TMPDIR is a link to it in the host's /tmp.

import (
	"crypto/sha256"
	"fmt"
	"os"
)

// shortTemp returns the link, or the folder itself where no link can be made.
func (h *homes) shortTemp(agent string) string {
	if path, made := h.tempLinks.Load(agent); made {
		return path.(string)
	}
	return h.renewTempLink(agent)
}

// renewTempLink makes the link again if the host has cleaned its /tmp.
func (h *homes) renewTempLink(agent string) string {
	_, tmp := h.of(agent)
	digest := sha256.Sum256(fmt.Append(nil, tmp, os.Getpid())) // a daemon that stops removes only its own links
	link := fmt.Sprintf("%s/wardgate-%x", tmpDir, digest[:6])
	_ = os.Symlink(tmp, link) // it may be there already
	// Another user may have taken the name.
	info, err := os.Lstat(link)
	target, _ := os.Readlink(link)
	if err != nil || target != tmp || int(inodeOf(info).UID) != os.Geteuid() {
		link = tmp
	}
	h.tempLinks.Store(agent, link)
	return link
}

func (h *homes) removeTempLinks() {
	for agent, link := range h.tempLinks.Range {
		if _, tmp := h.of(agent.(string)); link != tmp {
			_ = os.Remove(link.(string)) // one that stays does no harm
		}
	}
}
