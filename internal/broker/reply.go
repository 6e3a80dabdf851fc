package broker

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/spool"
)

// jsonReply is the output of a caller that does not stream. The status comes first in a reply and is known
// last, so the first api.MaxBuffered bytes are spooled, and then encoded piece by piece.
type jsonReply struct {
	head           *api.Head
	stdout, stderr *spool.Spool
	cut            string // why the rest of the output is left out
}

func newJSONReply(room spool.Room) *jsonReply {
	return &jsonReply{stdout: spool.New(room, 0, api.MaxBuffered), stderr: spool.New(room, 0, api.MaxBuffered)}
}

func (j *jsonReply) Stdout() io.Writer   { return j.into(j.stdout) }
func (j *jsonReply) Stderr() io.Writer   { return j.into(j.stderr) }
func (j *jsonReply) Head(head api.Head)  { j.head = &head }
func (j *jsonReply) Waiting(api.Waiting) {} // the caller learns of the wait by waiting
func (j *jsonReply) Approved()           {}
func (j *jsonReply) Buffers()            {}
func (j *jsonReply) Spools()             {}

// into never fails, so that the command runs to its end.
func (j *jsonReply) into(s *spool.Spool) io.Writer {
	return api.WriterFunc(func(p []byte) (int, error) {
		if j.cut != "" {
			return len(p), nil
		}
		room := api.MaxBuffered - j.stdout.Size() - j.stderr.Size()
		if int64(len(p)) > room {
			j.cut = api.CutNotice
		}
		if _, err := s.Write(p[:min(room, int64(len(p)))]); err != nil {
			j.cut = "this reply holds only the start of the output, since the broker has no room to spool more; " +
				"narrow it, or stream it with wardgate-cli"
		}
		return len(p), nil
	})
}

func (j *jsonReply) close() {
	j.stdout.Close()
	j.stderr.Close()
}

func (j *jsonReply) send(w http.ResponseWriter, result api.Result) error {
	j.stdout.End()
	j.stderr.End()
	reply := api.Reply{Result: result, Head: j.head, Truncated: j.cut != ""}
	if reply.Truncated {
		reply.Notices = append(reply.Notices, j.cut)
	}
	// A client that knows only stdout and stderr must still learn what was done to them.
	var notices []byte
	for _, notice := range reply.Notices {
		notices = fmt.Appendf(notices, "wardgate: %s\n", notice)
	}
	object := httpio.Object{Rest: reply}
	if j.stdout.Size() > 0 {
		object.Long = httpio.OutputMembers("stdout", j.kept(j.stdout))
	}
	if j.stderr.Size() > 0 || notices != nil {
		stderr := httpio.OutputMembers("stderr", j.kept(j.stderr))
		stderr[0].Content = joined{stderr[0].Content, notices}
		object.Long = append(object.Long, stderr...)
	}
	httpio.RetryAfter(w, result)
	return httpio.JSON(w, cmp.Or(result.Status, http.StatusOK), object)
}

// kept leaves out a character in which the limit has fallen.
func (j *jsonReply) kept(s *spool.Spool) httpio.Sized {
	if j.cut == "" {
		return s
	}
	end := make([]byte, min(s.Size(), utf8.UTFMax))
	start := s.Size() - int64(len(end))
	_, _ = s.ReadAt(end, start) // a failure comes again when the reply is encoded
	return io.NewSectionReader(s, 0, start+int64(len(httpio.WholeRunes(end))))
}

// joined is content with some more bytes after it.
type joined struct {
	first httpio.Sized
	more  []byte
}

func (j joined) Size() int64 { return j.first.Size() + int64(len(j.more)) }

func (j joined) ReadAt(p []byte, offset int64) (n int, err error) {
	if left := j.first.Size() - offset; left > 0 {
		part := p[:min(left, int64(len(p)))]
		if n, err = j.first.ReadAt(part, offset); n < len(part) {
			return n, err
		}
	}
	if n < len(p) {
		n += copy(p[n:], j.more[min(offset+int64(n), j.Size())-j.first.Size():])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
