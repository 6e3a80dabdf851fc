package checkpoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
	"os"
)

// record is one step in the journal. It is read back whole or not at all.
type record struct {
	Protect *patterns
	Chunks  []chunk
	Synced  int64 // the pack is on the disk up to here
	Files   []indexed
	Actions []action // their Changes add to those of earlier records, unless the action is Held
	Owners  []ownerVersion
	Refs    []ownerRef
}

type patterns struct{ List []string }

// indexed sets a path in the index. A folder comes before what is in it.
type indexed struct {
	Path  string
	Entry *entry
}

// A frame is the length and the CRC-32 of its payload, in 4 bytes each, and the payload: a byte that is 1 if a new
// gob stream begins, and a record.
const frameHeaderSize = 8

// journal is a file of frames, which only grows until it is rewritten.
type journal struct {
	file    *os.File
	size    int64
	buffer  bytes.Buffer
	encoder *gob.Encoder // nil if the next frame must begin a stream
	waiting []*record    // those that could not be written yet
}

// append writes the records that are waiting, and then r. What fails is tried again by the next call.
func (j *journal) append(r *record) error {
	j.waiting = append(j.waiting, r)
	for len(j.waiting) > 0 {
		if err := j.write(j.waiting[0]); err != nil {
			j.encoder = nil
			return err
		}
		j.waiting = j.waiting[1:]
	}
	j.waiting = nil
	return nil
}

func (j *journal) write(r *record) error {
	var header [frameHeaderSize + 1]byte
	if j.encoder == nil {
		j.encoder = gob.NewEncoder(&j.buffer)
		header[frameHeaderSize] = 1
	}
	j.buffer.Reset()
	j.buffer.Write(header[:])
	if err := j.encoder.Encode(r); err != nil {
		return err
	}
	frame := j.buffer.Bytes()
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-frameHeaderSize))
	binary.BigEndian.PutUint32(frame[4:], crc32.ChecksumIEEE(frame[frameHeaderSize:]))
	if _, err := j.file.WriteAt(frame, j.size); err != nil {
		return err
	}
	j.size += int64(len(frame))
	if len(frame) > maxChunk { // do not keep the memory of a large record
		j.buffer, j.encoder = bytes.Buffer{}, nil
	}
	return nil
}

// replay passes each whole record to apply, and cuts off what a crash left of the last.
func (j *journal) replay(apply func(*record)) error {
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	in := bufio.NewReader(j.file)
	var payload bytes.Buffer
	decoder := gob.NewDecoder(&payload)
	for {
		var header [frameHeaderSize]byte
		if _, err := io.ReadFull(in, header[:]); err != nil {
			break
		}
		size := int64(binary.BigEndian.Uint32(header[:]))
		if size == 0 || j.size+frameHeaderSize+size > info.Size() {
			break
		}
		payload.Reset()
		if _, err := io.CopyN(&payload, in, size); err != nil {
			return err
		}
		if crc32.ChecksumIEEE(payload.Bytes()) != binary.BigEndian.Uint32(header[4:]) {
			break
		}
		if payload.Next(1)[0] == 1 {
			decoder = gob.NewDecoder(&payload)
		}
		var r record
		if err := decoder.Decode(&r); err != nil {
			return err
		}
		apply(&r)
		j.size += frameHeaderSize + size
	}
	return j.file.Truncate(j.size)
}

// rewrite replaces the journal at path with these records, in one step.
func (j *journal) rewrite(path string, records []*record) error {
	file, err := os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	next := &journal{file: file}
	for _, r := range records {
		if err = next.write(r); err != nil {
			break
		}
	}
	if err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	j.file.Close()
	*j = journal{file: file, size: next.size}
	return nil
}
