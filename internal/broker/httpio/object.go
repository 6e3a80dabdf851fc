package httpio

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// pieceSize is how much of a long text is encoded at a time.
const pieceSize = 16 << 10

// Object is a JSON object with strings that may be long. encoding/json would hold all of them in
// memory once more, and a control character takes six bytes there.
type Object struct {
	Long []Member
	Rest any // a struct with at least one member that is never omitted
}

// Member is a long string of an [Object].
type Member struct {
	Name    string
	Content Sized
	Base64  bool // or else it is text, in which a run of bytes that are not UTF-8 becomes U+FFFD
}

// Sized is content that can be read more than once, such as a *strings.Reader or an *io.SectionReader.
type Sized interface {
	io.ReaderAt
	Size() int64
}

// Encode writes v as a line of JSON, and an [Object] piece by piece.
func Encode(w io.Writer, v any) error {
	object, ok := v.(Object)
	if !ok {
		return newEncoder(w).Encode(v)
	}
	var rest bytes.Buffer
	if err := newEncoder(&rest).Encode(object.Rest); err != nil {
		return err
	}
	size := int64(rest.Len())
	for _, member := range object.Long {
		size += member.Content.Size()
	}
	out := bufio.NewWriterSize(w, int(min(size+size/4, 2*pieceSize))) // Flush reports the errors of its writes
	_, _ = out.Write(bytes.TrimSuffix(rest.Bytes(), []byte("}\n")))
	for _, member := range object.Long {
		fmt.Fprintf(out, `,%q:"`, member.Name)
		if err := member.encode(out); err != nil {
			return err
		}
		_ = out.WriteByte('"')
	}
	_, _ = out.WriteString("}\n")
	return out.Flush()
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (m Member) encode(w io.Writer) error {
	if m.Base64 {
		encoder := base64.NewEncoder(base64.StdEncoding, w)
		_, err := io.Copy(encoder, io.NewSectionReader(m.Content, 0, m.Content.Size()))
		return errors.Join(err, encoder.Close())
	}
	var quoted bytes.Buffer
	encoder := newEncoder(&quoted)
	inRun := false // the last piece ended in bytes that are not UTF-8
	return eachPiece(m.Content, func(piece []byte) error {
		for inRun && len(piece) > 0 && invalid(utf8.DecodeRune(piece)) {
			piece = piece[1:]
		}
		if len(piece) == 0 {
			return nil
		}
		inRun = invalid(utf8.DecodeLastRune(piece))
		if !utf8.Valid(piece) {
			piece = bytes.ToValidUTF8(piece, []byte("\uFFFD"))
		}
		quoted.Reset()
		if err := encoder.Encode(string(piece)); err != nil {
			return err
		}
		_, err := w.Write(quoted.Bytes()[len(`"`) : quoted.Len()-len("\"\n")])
		return err
	})
}

func invalid(r rune, size int) bool { return r == utf8.RuneError && size == 1 }

// eachPiece passes content to use in pieces that split no character.
func eachPiece(content Sized, use func([]byte) error) error {
	size := content.Size()
	buffer := make([]byte, min(size, pieceSize))
	for at := int64(0); at < size; {
		piece := buffer[:min(size-at, pieceSize)]
		if n, err := content.ReadAt(piece, at); n < len(piece) {
			return err
		}
		if at+int64(len(piece)) < size {
			piece = WholeRunes(piece)
		}
		if err := use(piece); err != nil {
			return err
		}
		at += int64(len(piece))
	}
	return nil
}

// WholeRunes returns text without a character that its end cuts short.
func WholeRunes(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

// OutputMembers gives a command's output as the member of that name and, if it is not UTF-8, exactly as NAME_base64.
func OutputMembers(name string, output Sized) []Member {
	members := []Member{{Name: name, Content: output}}
	err := eachPiece(output, func(piece []byte) error {
		if !utf8.Valid(piece) {
			return errors.ErrUnsupported
		}
		return nil
	})
	if err != nil { // one of reading comes again in Encode
		members = append(members, Member{Name: name + "_base64", Content: output, Base64: true})
	}
	return members
}
