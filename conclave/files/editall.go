package files

import (
	"bufio"
	"io"
	"regexp"
	"strings"
)

// replaceAll copies old to dst with each occurrence of from replaced by to, and returns how many there were.
// Where the file has CRLF, an LF in either text stands for CRLF.
func replaceAll(dst io.Writer, old *original, from, to string) (count int, err error) {
	const blockSize = 256 << 10
	crlf := withCRLF(from)
	either, err := regexp.Compile(regexp.QuoteMeta(crlf) + "|" + regexp.QuoteMeta(from))
	if err != nil {
		return 0, err
	}
	// An edit that changes nothing but line ends is taken as typed.
	toCRLF := withCRLF(to)
	if from != to && crlf == toCRLF {
		toCRLF = to
	}
	inOneLine, fileHasCRLF := !strings.Contains(from, "\n"), hasCRLF(old, 0)
	in := bufio.NewReaderSize(old.reader(), blockSize+2*len(crlf))
	out := bufio.NewWriterSize(dst, blockSize)
	for offset := int64(0); offset < old.info.Size(); {
		window, err := in.Peek(int(min(int64(in.Size()), old.info.Size()-offset)))
		if err != nil {
			return 0, err
		}
		settled := len(window) // no match that starts before this can run past the window
		if offset+int64(len(window)) < old.info.Size() {
			settled -= len(crlf)
		}
		done := 0
		for _, match := range either.FindAllIndex(window, -1) {
			start, end := match[0], match[1]
			if start >= settled {
				break
			}
			replacement := to
			if inOneLine && fileHasCRLF || !inOneLine && end-start == len(crlf) {
				replacement = toCRLF
			}
			_, _ = out.Write(window[done:start]) // Flush reports the first error
			_, _ = out.WriteString(replacement)
			done = end
			count++
		}
		settled = max(settled, done)
		_, _ = out.Write(window[done:settled])
		_, _ = in.Discard(settled) // it has been peeked at
		offset += int64(settled)
	}
	return count, out.Flush()
}
