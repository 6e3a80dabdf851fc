package sandbox

// The JVM and ssh take the home folder from the user's account, and not from HOME. So a machine has its own
// /etc/passwd, in which that is the agent's. Without one, variables tell Maven and Gradle.

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const passwdFile = "/etc/passwd"

// passwd is the agent's copy of passwdFile.
func (h *homes) passwd(agent string) string {
	home, _ := h.of(agent)
	return filepath.Dir(home) + "/passwd"
}

// writePasswd leaves an unchanged copy alone, since running workers have it mounted. With asRoot,
// commands see the daemon's user as root.
func (h *homes) writePasswd(agent string, asRoot bool) error {
	uid, gid := os.Geteuid(), os.Getegid()
	if asRoot {
		uid, gid = 0, 0
	}
	if h.owner != nil {
		uid, gid = int(h.owner.Uid), int(h.owner.Gid)
	}
	home, _ := h.of(agent)
	hosts, _ := os.ReadFile(passwdFile) // a system without one has no accounts
	text := withHome(string(hosts), uid, gid, home)
	h.mu.Lock()
	defer h.mu.Unlock()
	if old, err := os.ReadFile(h.passwd(agent)); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return replaceFile(h.passwd(agent), text, 0o644)
}

// withHome sets the home folder of a user, and adds an account if the user has none.
func withHome(passwd string, uid, gid int, home string) (text []byte) {
	const uidField, homeField, fieldCount = 2, 5, 7
	if strings.ContainsAny(home, ":\n") { // the format cannot hold it
		return []byte(passwd)
	}
	found := false
	for line := range strings.Lines(passwd) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), ":")
		if len(fields) == fieldCount && fields[uidField] == strconv.Itoa(uid) {
			fields[homeField] = home
			found = true
		}
		text = fmt.Appendln(text, strings.Join(fields, ":"))
	}
	if !found {
		text = fmt.Appendf(text, "%s:x:%d:%d::%s:/bin/sh\n", accountName(uid), uid, gid, home)
	}
	return text
}

// accountName prefers the name that a directory service gives the user.
func accountName(uid int) string {
	name := os.Getenv("USER")
	if uid == os.Geteuid() && name != "" && name != "root" && !strings.ContainsAny(name, ":\n") {
		return name
	}
	return "agent"
}

// javaEnv is for commands that see the host's accounts.
func javaEnv(home, tmp string) []string {
	if strings.ContainsAny(home+tmp, " \t\n") { // Maven splits its options at white space
		return nil
	}
	return []string{"MAVEN_OPTS=-Duser.home=" + home + " -Djava.io.tmpdir=" + tmp, "GRADLE_USER_HOME=" + home + "/.gradle"}
}
