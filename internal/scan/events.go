package scan

import "bytes"

// joinedData is part of an event stream without the breaks between an event's data lines,
// so that a secret is found even where the sender has wrapped it.
type joinedData struct {
	window
	places []int // where each byte is in the stream
}

// find does for the joined text what [secrets.find] and [secrets.undecided] do for w.
func (j *joinedData) find(found []span, w *window, from int, secrets *secrets, as *rule) (_ []span, undecided int) {
	from = max(from, w.end()-maxBlock-MaxMatch)
	j.join(w.slice(from, w.end()), from)
	known := len(found)
	found = secrets.find(found, &j.window, 0, as)
	for i := known; i < len(found); i++ {
		found[i].start, found[i].end = j.places[found[i].start], j.places[found[i].end-1]+1
	}
	return found, j.places[secrets.undecided(&j.window, 0)]
}

func (j *joinedData) join(text []byte, pos int) {
	j.buf, j.places = j.buf[:0], j.places[:0]
	for i := 0; i < len(text); {
		if n := dataBreak(text[i:]); n > 0 {
			i += n
			continue
		}
		j.buf, j.places = append(j.buf, text[i]), append(j.places, pos+i)
		i++
	}
	j.places = append(j.places, pos+len(text))
	j.push(nil, 0) // makes room for the padding
}

// dataBreak returns the length of the line break and "data:" that begin text, even if text ends within them.
func dataBreak(text []byte) int {
	if text[0] != '\n' && text[0] != '\r' {
		return 0
	}
	rest := bytes.TrimPrefix(bytes.TrimPrefix(text, []byte("\r")), []byte("\n"))
	if value, ok := bytes.CutPrefix(rest, []byte("data:")); ok {
		return len(text) - len(bytes.TrimPrefix(value, []byte(" ")))
	}
	if bytes.HasPrefix([]byte("data:"), rest) {
		return len(text)
	}
	return 0
}

// emptiedField returns what stays of a redacted line of an event stream, so that events end where they did:
// a data field without its value, nothing of an empty line, and an empty comment for any other.
func emptiedField(line []byte) []byte {
	switch {
	case bytes.HasPrefix(line, []byte("data:")):
		return []byte("data: ")
	case len(bytes.TrimRight(line, "\r\n")) == 0:
		return nil
	}
	return []byte(":")
}
