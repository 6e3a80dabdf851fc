package sandbox

// Programs need their own files in /etc, which also holds the host's secrets, some of them readable by
// everybody. Landlock cannot subtract, so each file that commands may read has a rule:
//
//   - those on a fixed list, which hold no secret;
//   - those that a Debian package installed, as long as they are unchanged, and so are public;
//   - the settings of a few toolchains, as long as nothing in them looks like a credential.

import (
	"bufio"
	"crypto/md5"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
)

const (
	// etcEntries are globs. A folder among them is opened whole.
	etcEntries = `ld.so.cache ld.so.conf ld.so.conf.d ld.so.preload ld-musl-*.path alternatives
		passwd group nsswitch.conf localtime timezone locale.alias locale.conf
		os-release lsb-release debian_version alpine-release redhat-release
		hosts host.conf hostname resolv.conf gai.conf services protocols networks
		ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates crypto-policies
		pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf pki/ca-trust pki/java
		ssh/ssh_config ssh/ssh_config.d ssh/ssh_known_hosts gitconfig gitattributes
		mime.types magic terminfo inputrc fonts papersize manpath.config groff shells
		profile profile.d bash.bashrc dpkg perl python3* java-* maven/m2.conf maven/logging ImageMagick-*
		sgml xml texmf libreoffice/registry libibverbs.d OpenCL/vendors vulkan/icd.d glvnd`

	// etcSettings are globs of files that a user or an installer writes, and that may hold a credential.
	etcSettings = `maven/*.xml m2.conf mavenrc java/*.conf chromium/*.conf chromium.d/* chromium/policies/*/*.json
		opt/chrome/policies/*/*.json pip.conf npmrc gemrc uv/uv.toml gdb/gdbinit R/* php/*/cli/php.ini
		php/*/mods-available/*.ini php.ini php.d/*.ini postgresql-common/createcluster.conf`

	dpkgStatus = "/var/lib/dpkg/status"
	// maxEtcFile is the largest file that is read to decide whether commands may read it.
	maxEtcFile = 1 << 20
)

var (
	comments   = regexp.MustCompile(`(?s:<!--.*?-->)|(?m:^\s*[#;].*)`)
	credential = regexp.MustCompile(
		`(?i)passw|passphrase|secret|token|auth|credential|bearer|(api|private|access).?key|://[^/\s]*@|\w{32}`)
)

// etcFolder finds what commands may read in /etc. It remembers its verdict on a file until that changes.
type etcFolder struct {
	dir, status string // /etc and dpkgStatus, except in tests

	mu       sync.Mutex
	listed   fs.FileInfo       // the status file, when sums was read from it
	sums     map[string]string // of packages' files as they were installed, by path
	verdicts map[string]etcVerdict
}

var hostEtc = &etcFolder{dir: "/etc", status: dpkgStatus}

type etcVerdict struct {
	of     fs.FileInfo
	public bool
}

func (e *etcFolder) glob(patterns string) (matches []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		found, _ := filepath.Glob(e.dir + "/" + pattern) // fails only on a bad pattern
		matches = append(matches, found...)
	}
	return matches
}

func (e *etcFolder) rules() (rules pathRules) {
	opened := map[string]bool{}
	for _, path := range e.glob(etcEntries) {
		rules = append(rules, pathRule{path: path})
		opened[path] = true
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.readSums()
	settings := e.glob(etcSettings)
	candidates := slices.Clone(settings)
	for path := range e.sums {
		candidates = append(candidates, path)
	}
	slices.Sort(candidates)
	listed := map[string]bool{}
	for _, path := range slices.Compact(candidates) {
		entry, _, _ := strings.Cut(strings.TrimPrefix(path, e.dir+"/"), "/")
		top := e.dir + "/" + entry
		if opened[top] || opened[path] || !e.isPublic(path, slices.Contains(settings, path)) {
			continue
		}
		rules = append(rules, pathRule{path: path, origin: fromPackage})
		if top != path && !listed[top] { // programs list their folder, as Debian's chromium does
			listed[top] = true
			rules = append(rules, pathRule{path: top, access: listAccess, origin: fromPackage})
		}
	}
	return rules
}

// readSums reads the Conffiles fields, whose lines are a space, a path and an MD5 sum.
func (e *etcFolder) readSums() {
	file, err := os.Open(e.status)
	if err != nil {
		return // the system has no dpkg
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || unchanged(e.listed, info) {
		return
	}
	e.listed, e.sums = info, map[string]string{}
	prefix := " " + e.dir + "/"
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if line := lines.Bytes(); len(line) > len(prefix) && string(line[:len(prefix)]) == prefix {
			if fields := strings.Fields(string(line)); len(fields) > 1 {
				e.sums[fields[0]] = fields[1]
			}
		}
	}
}

func (e *etcFolder) isPublic(path string, isSetting bool) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o004 == 0 || info.Size() > maxEtcFile {
		return false
	}
	if known := e.verdicts[path]; unchanged(known.of, info) {
		return known.public
	}
	text, err := readSmallFile(path, maxEtcFile)
	sum := md5.Sum(text)
	public := err == nil && (hex.EncodeToString(sum[:]) == e.sums[path] ||
		isSetting && !credential.Match(comments.ReplaceAll(text, nil)))
	if e.verdicts == nil {
		e.verdicts = map[string]etcVerdict{}
	}
	e.verdicts[path] = etcVerdict{info, public}
	return public
}

// unchanged takes a nil before for a file that has not been seen.
func unchanged(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.Size() == now.Size() &&
		inodeOf(before).Changed.Equal(inodeOf(now).Changed)
}

// readSmallFile returns the start of a regular file. A command may have put a FIFO or a device in its place.
func readSmallFile(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrInvalid
	}
	return io.ReadAll(io.LimitReader(file, limit))
}
