package gateway

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"wardgate/internal/api"
)

// maxCodings is how many layers of compression a response may have.
const maxCodings = 2

// decodeResponse returns resp without its body, and a reader of that body, decompressed and in UTF-8.
// It refuses a response that a filter could not read.
func decodeResponse(resp *http.Response) (*Response, io.Reader, error) {
	header := resp.Header
	switch {
	case resp.StatusCode < http.StatusOK:
		return nil, nil, badGateway("the upstream switched protocols, which is not proxied")
	case isByteRange(resp):
		return nil, nil, badGateway("the upstream sent a range of bytes, which cannot be filtered")
	}
	response := &Response{Status: resp.StatusCode, Header: make(http.Header, len(header))}
	maps.Copy(response.Header, header)
	maps.DeleteFunc(response.Header, func(name string, _ []string) bool {
		return hopByHop(name, header) || withheldFromAgent(fold(name))
	})
	codings := header.Values("Content-Encoding")
	if resp.Request.Method == http.MethodHead {
		if length := header["Content-Length"]; length != nil && codings == nil {
			response.Header["Content-Length"] = length
		}
		return response, http.NoBody, nil
	}
	if resp.ContentLength == 0 || resp.StatusCode == http.StatusNoContent || resp.StatusCode == http.StatusNotModified {
		return response, http.NoBody, nil
	}
	body, err := decompress(resp.Body, codings)
	if err != nil {
		return nil, nil, err
	}
	mediaType, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if body, err = toUTF8(body, params["charset"]); err != nil {
		return nil, nil, err
	}
	if isUTF16(params["charset"]) {
		params["charset"] = "utf-8"
		response.Header.Set("Content-Type", mime.FormatMediaType(mediaType, params))
	}
	response.Live, response.Size = mediaType == "text/event-stream", -1
	if body == io.Reader(resp.Body) {
		response.Size = resp.ContentLength
	}
	return response, body, nil
}

// isByteRange tells a part of a body from a page of a list, for which some APIs use 206 too.
func isByteRange(resp *http.Response) bool {
	if resp.StatusCode != http.StatusPartialContent {
		return false
	}
	part := strings.ToLower(resp.Header.Get("Content-Range"))
	return part == "" || strings.HasPrefix(part, "bytes")
}

// decompress undoes the codings that the Content-Encoding headers list.
func decompress(body io.Reader, headers []string) (io.Reader, error) {
	codings := strings.FieldsFunc(strings.ToLower(strings.Join(headers, ",")), func(c rune) bool {
		return c == ',' || c == ' ' || c == '\t'
	})
	if len(codings) > maxCodings {
		return nil, badGateway("the upstream's response has more than %d layers of encoding", maxCodings)
	}
	for _, coding := range slices.Backward(codings) {
		var err error
		switch coding {
		case "identity":
		case "gzip", "x-gzip":
			body, err = gzip.NewReader(body)
		case "deflate":
			body, err = zlib.NewReader(body)
		default:
			// The value is not quoted: no filter has seen it.
			return nil, badGateway("the upstream's Content-Encoding is neither gzip nor deflate, " +
				"so the response cannot be filtered")
		}
		if errors.Is(err, io.EOF) {
			return strings.NewReader(""), nil
		}
		if err != nil {
			return nil, &api.Error{
				Cause:   api.Upstream,
				Message: "the upstream's response is not valid " + coding,
				Err:     err,
			}
		}
	}
	return body, nil
}

func isUTF16(charset string) bool { return strings.HasPrefix(strings.ToLower(charset), "utf-16") }

// toUTF8 turns UTF-16 into UTF-8, since filters look for ASCII bytes.
func toUTF8(body io.Reader, charset string) (io.Reader, error) {
	charset = strings.ToLower(charset)
	switch {
	case charset == "utf-16be":
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(body), nil
	case isUTF16(charset):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(body), nil
	case charset == "utf-7", strings.HasPrefix(charset, "utf-32"):
		return nil, badGateway("the upstream's response is in UTF-7 or UTF-32, which cannot be filtered")
	}
	return body, nil
}
