// Package wire is the protocol between the broker and a conclave's daemon, for both ends.
// [Accept] and [Dial] each give a [Conn], which carries one [Stream] for each action.
// It bounds what a peer can make this process hold. It does not authenticate the peer or
// encrypt: the hub checks the key, and TLS does the rest.
//
// The daemon opens a WebSocket at [Path], with its key as the bearer token, its name in
// [NameHeader] and [Protocol] as the subprotocol. Each binary message holds whole frames:
//
//	kind (1 byte) | stream (8, big endian) | length (4, big endian) | payload
//
// The daemon speaks first, and an action costs no round trip before it starts:
//
//	daemon                          broker
//	Hello                ->
//	                     <-         Start, Stdin..., EndInput
//	Stdout..., Stderr..., Exit ->
//
// A Start ends its message, and counts only once the message has ended.
// Only EndInput means that the input is whole. Input that breaks off ends in Cancel, or in a
// dead link, and neither shows the action an end of file. A line can outlive its link; see [KindPosition].
//
// The daemon opens a stream of its own for each [Child]; see [KindChild] and [Pipe].
//
// Flow control is for each stream and direction. A sender starts with [baseWindow] or [leastWindow], spends the
// [cost] of each data frame, and regains it by Credit when the receiver has consumed the frame.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"
)

// The handshake.
const (
	Path       = "/conclaves/ws"
	NameHeader = "X-Conclave-Name"
	Protocol   = "wardgate.conclave.v3"
)

// The most that one frame may carry.
const (
	MaxData   = 256 << 10
	maxStart  = 64 << 20  // the plan of the longest line
	maxReport = 192 << 10 // Hello and Exit
)

const (
	// heartbeat is how often the daemon pings. The broker answers, and so needs no timer for a link.
	heartbeat = 3 * time.Second
	// silence is how long a peer may send nothing before the link counts as dead.
	silence = 8 * time.Second
	// writeTimeout ends a link whose peer sends but does not read.
	writeTimeout = time.Minute
)

// ErrProtocol marks a link that was closed because the peer broke the protocol.
var ErrProtocol = errors.New("protocol violation")

// Kind says what a frame is.
type Kind byte

// The kinds of frame.
const (
	KindPing     Kind = iota + 1 // a sign of life
	KindCredit                   // 4 bytes, big endian: how much more the peer may send
	KindHello                    // JSON [Hello]: the daemon's first frame
	KindDrain                    // the sender is stopping: no action starts, and the link closes after the last
	KindStart                    // JSON [Start]: opens a stream
	KindStdin                    // data
	KindEndInput                 // the input is whole
	KindCancel                   // end the action; the broker has forgotten the stream
	KindStdout                   // data
	KindStderr                   // data
	KindExit                     // JSON [Exit]: closes a stream
)

// side is one end of a link, or both.
type side byte

const (
	broker side = 1 << iota
	daemon
)

// rule returns who may send a frame of this kind, and the least and most it may carry.
func (k Kind) rule() (from side, least, most uint32) {
	switch k {
	case KindPing, KindDrain:
		return broker | daemon, 0, 0
	case KindCredit:
		return broker | daemon, 4, 4
	case KindHello, KindExit:
		return daemon, 1, maxReport
	case KindStart:
		return broker, 1, maxStart
	case KindStdin:
		return broker, 1, MaxData
	case KindEndInput, KindCancel:
		return broker, 0, 0
	case KindStdout, KindStderr:
		return daemon, 1, MaxData
	}
	return k.jobRule()
}

// isData reports whether frames of this kind are under flow control.
func (k Kind) isData() bool {
	return k == KindStdin || k == KindStdout || k == KindStderr || k == KindPosition || k.isChildData()
}

const headerSize = 13

type header struct {
	kind   Kind
	stream uint64
	length int
}

func (h header) append(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(append(b, byte(h.kind)), h.stream)
	return binary.BigEndian.AppendUint32(b, uint32(h.length))
}

// readHeader reads the next header of a message from peer, and checks it before any payload is read.
// It returns io.EOF at the end of the message.
func readHeader(r io.Reader, scratch *[headerSize]byte, peer side) (header, error) {
	if _, err := io.ReadFull(r, scratch[:]); err != nil {
		return header{}, err
	}
	kind, length := Kind(scratch[0]), binary.BigEndian.Uint32(scratch[9:])
	from, least, most := kind.rule()
	if from&peer == 0 {
		return header{}, fmt.Errorf("%w: unexpected frame of kind %d", ErrProtocol, kind)
	}
	if length < least || length > most {
		return header{}, fmt.Errorf("%w: %d bytes in a frame of kind %d", ErrProtocol, length, kind)
	}
	return header{kind, binary.BigEndian.Uint64(scratch[1:]), int(length)}, nil
}
