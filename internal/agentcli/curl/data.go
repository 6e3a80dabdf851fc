package curl

import (
	"io"
	"net/url"
	"strings"
)

// joinData builds the body of the --data flags, whose pieces are joined by "&", and of --json, whose are not.
func joinData(items []item, in *inputs) (body, error) {
	var joined body
	for _, item := range items {
		piece, err := dataPiece(item, in)
		if err != nil {
			return nil, err
		}
		if item.flag != "json" && joined.size() > 0 {
			joined = append(joined, text("&"))
		}
		joined = append(joined, piece)
	}
	return joined, nil
}

func dataPiece(item item, in *inputs) (*io.SectionReader, error) {
	file, isFile := strings.CutPrefix(item.value, "@")
	switch {
	case item.flag == "data-urlencode":
		encoded, err := urlencode(item.value, in)
		return text(encoded), err
	case item.flag == "data-raw" || !isFile:
		return text(item.value), nil
	case item.flag == "data-binary" || item.flag == "json":
		return in.open(file)
	}
	content, err := in.readJoinedLines(file)
	return text(content), err
}

// urlencode reads CONTENT, [NAME]=CONTENT or [NAME]@FILE.
func urlencode(value string, in *inputs) (string, error) {
	name, content, inline := strings.Cut(value, "=")
	if !inline {
		before, file, isFile := strings.Cut(value, "@")
		if !isFile {
			return url.QueryEscape(value), nil
		}
		var err error
		if content, err = in.readText(file); err != nil {
			return "", err
		}
		name = before
	}
	if name != "" {
		name += "="
	}
	return name + url.QueryEscape(content), nil
}

// looksLikeJSON reports whether b starts as an object or an array does.
func looksLikeJSON(b body) bool {
	var first [1]byte
	_, err := io.ReadFull(b.reader(), first[:])
	return err == nil && (first[0] == '{' || first[0] == '[')
}
