package api

import (
	"encoding/binary"
	"io"
	"time"
)

// A caller that sends StreamHeader gets a response of StreamType: a run of frames, each a type
// byte, a 32-bit big-endian length and that many bytes. FrameResult is the last. A stream that
// ends without it was broken.
const (
	StreamHeader = "Wardgate-Stream" // its value is StreamFormat
	StreamFormat = "1"
	StreamType   = "application/vnd.wardgate.frames"

	// IDHeader carries the action's id on a request to an endpoint, and on its response.
	IDHeader = "Wardgate-Action"
	// NoticeHeader tells of a redaction or a flag, on a response that is short enough to be sent whole.
	NoticeHeader = "Wardgate-Notice"
	// CauseHeader carries the [Cause] of a refusal that is sent as plain text.
	CauseHeader = "Wardgate-Cause"
	// ActionsPath takes a [Request].
	ActionsPath = "/actions"

	// PingInterval is the longest that a stream stays silent.
	PingInterval = 5 * time.Second
)

// InputPath takes the input of the action with that id.
func InputPath(id string) string { return ActionsPath + "/" + id + "/input" }

// Frame is the type of a frame.
type Frame byte

// The frames.
const (
	FrameStdout   Frame = 'o' // bytes
	FrameStderr   Frame = 'e' // bytes
	FrameWaiting  Frame = 'w' // a Waiting; after a break, the caller may resume
	FrameApproved Frame = 'a' // empty; the wait is over and the action starts
	FrameInput    Frame = 'i' // post the input now; on Attach, from the offset that it holds as JSON
	FrameKept     Frame = 'k' // a Kept
	FrameOffset   Frame = 'm' // 8 bytes, big endian: the offset to attach at once the next frame has arrived whole
	FrameHead     Frame = 'h' // a Head
	FramePing     Frame = 'p' // empty
	FrameResult   Frame = 'r' // a Result
)

const frameHeaderSize = 5

// WriteFrame writes one frame.
func WriteFrame(w io.Writer, frame Frame, payload []byte) error {
	header := binary.BigEndian.AppendUint32(append(make([]byte, 0, frameHeaderSize), byte(frame)), uint32(len(payload)))
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err := w.Write(payload)
	return err
}

// ReadFrame reads the start of a frame. The size bytes that follow in r are its payload.
func ReadFrame(r io.Reader) (frame Frame, size int64, err error) {
	var header [frameHeaderSize]byte
	_, err = io.ReadFull(r, header[:])
	return Frame(header[0]), int64(binary.BigEndian.Uint32(header[1:])), err
}
