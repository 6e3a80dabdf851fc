package gateway

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"wardgate/internal/api"
	"wardgate/policy"
)

// The limits of the list of refs with which a push begins.
const (
	MaxPushRefs  = 20_000
	maxPushBytes = 4 << 20
)

// From gitprotocol-http(5) and gitprotocol-pack(5).
const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	gitTypes    = "application/x-git-"
	flushPacket = "0000"
	objectID    = `([0-9a-f]{40}|[0-9a-f]{64})`
)

// refUpdate is "OLD NEW NAME", with none of the characters that git-check-ref-format(1) forbids.
var refUpdate = regexp.MustCompile(`^` + objectID + ` ` + objectID + ` (refs/[^\x00- \x7f~^:?*[\\]+)$`)

// isGitPath reports whether a path is one that git or LFS asks for.
func isGitPath(path string) bool {
	return strings.HasSuffix(path, "/info/refs") || strings.HasSuffix(path, "/"+uploadPack) ||
		strings.HasSuffix(path, "/"+receivePack) || strings.Contains(path, "/info/lfs/")
}

// mayPush reports whether some server could take r for a push.
func (r *Request) mayPush() bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header["Content-Type"], " ")), receivePack) ||
		r.Method == http.MethodPost && r.mayEndIn("/"+receivePack)
}

// isFetch reports whether r lists refs, for a fetch or before a push, or asks for a pack.
func (r *Request) isFetch() bool {
	if r.Method == http.MethodGet {
		return r.endsIn("/info/refs") && (r.Query == "service="+uploadPack || r.Query == "service="+receivePack)
	}
	return r.Method == http.MethodPost && r.endsIn("/"+uploadPack) && r.Query == "" &&
		mediaType(r.Header) == gitTypes+"upload-pack-request"
}

// IsProbe reports whether r is the empty push with which git tries its credentials before a large one.
// It would move nothing, so it need not be sent.
func (r *Request) IsProbe() bool {
	return r.Operation == policy.Push && r.mayPush() && len(r.Refs) == 0
}

// ProbeType is the content type of the empty answer to a probe.
const ProbeType = gitTypes + "receive-pack-result"

var errNotPush = errors.New("it is not a list of refs in git's format")

// readPush reads the refs with which the body of a push begins, and nothing of the pack.
func (r *Request) readPush(body io.Reader) ([]policy.Ref, error) {
	content, err := r.Content(body)
	if err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: content, N: maxPushBytes}
	refs, err := readRefs(limited)
	switch {
	case limited.N == 0, len(refs) > MaxPushRefs:
		return nil, api.TooLarge.Errorf("refused: a push may name %d refs, in %d MiB; push fewer at a time",
			MaxPushRefs, maxPushBytes>>20)
	case err != nil:
		return nil, badRequest("the push cannot be checked: %v", errNotPush)
	}
	return refs, nil
}

func readRefs(in io.Reader) (refs []policy.Ref, err error) {
	for {
		packet, flush, err := readPacket(in)
		if flush || err != nil {
			return refs, err
		}
		line, _, _ := strings.Cut(strings.TrimSuffix(packet, "\n"), "\x00") // capabilities follow the NUL
		lines := []string{line}
		switch {
		case strings.HasPrefix(line, "shallow "):
			continue
		case line == "push-cert":
			if lines, err = readCertificate(in); err != nil {
				return nil, err
			}
		}
		for _, line := range lines {
			match := refUpdate.FindStringSubmatch(line)
			if match == nil || strings.Contains(line, "..") || strings.Contains(line, "//") {
				return nil, errNotPush
			}
			refs = append(refs, policy.Ref{Name: match[3], Old: match[1], New: match[2]})
		}
	}
}

// readCertificate returns the commands of a signed push, which lie between its header and its signature.
func readCertificate(in io.Reader) ([]string, error) {
	var text strings.Builder
	for {
		packet, flush, err := readPacket(in)
		if flush || err != nil || strings.Contains(packet, "\x00") {
			return nil, errNotPush
		}
		if packet == "push-cert-end\n" {
			break
		}
		text.WriteString(packet)
	}
	_, rest, _ := strings.Cut(text.String(), "\n\n")
	commands, signature, _ := strings.Cut(rest, "\n-----BEGIN ")
	if strings.Contains(signature, "-----BEGIN ") || strings.Contains(signature, " refs/") {
		return nil, errNotPush // git would take what comes before the last signature for commands
	}
	return strings.Split(commands, "\n"), nil
}

// readPacket reads one pkt-line.
func readPacket(in io.Reader) (text string, flush bool, err error) {
	head := make([]byte, len(flushPacket))
	if _, err := io.ReadFull(in, head); err != nil || string(head) == flushPacket {
		return "", err == nil, err
	}
	length, err := strconv.ParseUint(string(head), 16, 16)
	if err != nil || int(length) <= len(head) {
		return "", false, errNotPush
	}
	payload := make([]byte, int(length)-len(head))
	_, err = io.ReadFull(in, payload)
	return string(payload), false, err
}
