package mcp

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"net/http"
	"slices"

	// The formats that models take.
	_ "image/gif"
	_ "image/jpeg"
	_ "image/png"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	_ "golang.org/x/image/webp"
)

// The limits on an image are the narrowest of the models' own. One that a model rejects spoils the whole
// conversation, since the client sends it again with each turn.
const (
	maxImageBytes = 5 << 20 * 3 / 4 // 5 MiB as base64
	maxImageSide  = 8000
)

// addImage reports whether the file is an image, and adds it, or else why it cannot be shown.
func (m *message) addImage(file *captured) bool {
	kind := http.DetectContentType(file.start)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return false
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(file.start))
	switch {
	case err != nil:
		return false
	case len(file.start) > maxImageBytes || max(size.Width, size.Height) > maxImageSide:
		m.note(fmt.Sprintf("this image has %dx%d pixels and %d bytes, and a model takes at most %d pixels a side and "+
			"%d bytes; make a smaller copy",
			size.Width, size.Height, len(file.start)+file.beyond, maxImageSide, maxImageBytes))
	case !hasTrailer(kind, file.start):
		m.note("this image is cut short; if you gave start_line or end_line, read it without them")
	default:
		m.content = append(m.content, &sdk.ImageContent{Data: file.start, MIMEType: kind})
	}
	return true
}

// hasTrailer reports whether an image has its end. Decoding would tell for sure, at up to 512 MB of memory.
func hasTrailer(kind string, data []byte) bool {
	switch kind {
	case "image/png":
		return bytes.Contains(data, []byte("IEND"))
	case "image/jpeg":
		return bytes.LastIndex(data, []byte{0xff, 0xd9}) > bytes.LastIndex(data, []byte{0xff, 0xda})
	case "image/gif":
		return bytes.HasSuffix(data, []byte{0, ';'})
	}
	const riffHeader = 8
	return len(data) >= riffHeader+int(binary.LittleEndian.Uint32(data[4:]))
}
