// Package files holds the file tools: read, write, edit, list, search, find, spreadsheet and document, and
// the preview of a change.
//
// The daemon calls [Run]; the work is done inside a sandbox worker, which must have been given
// [Ops]. Every path is opened through an [os.Root], so it stays inside the roots whatever links do
// meanwhile, with or without a sandbox. Whether an agent may use a tool is decided elsewhere.
// A hard link inside a root is a file inside that root.
//
// [MarkerCheck] holds command lines to the write tools' rule on redaction markers.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"wardgate/conclave/files/office"
	"wardgate/conclave/sandbox"
	"wardgate/internal/api"
	"wardgate/policy/paths"
)

const opName = "files"

// Request is one call of a file tool.
type Request struct {
	Tool    string
	Args    api.Args
	Dir     string   // where a relative path starts
	Roots   []string // absolute and free of links; for a tool that writes, the write roots alone
	Markers []string // the texts that stand for redacted secrets, which a write must not put over a file's text

	Preview bool   // print what a write would change, and change nothing
	Expect  string // the digest from a preview; the write fails if the file has changed since
}

// Result is what a tool tells the daemon, beside its output.
type Result struct {
	Digest string // of the file as a preview found it
	Notice string // for the caller: what a tool changed, or left out, that it could not know
}

// Path is the absolute path of the tool's file. It is not cleaned, since ".." may follow a link.
func (r Request) Path() string { return paths.From(r.Dir, r.Args.Path) }

// Ops returns what sandbox.Main must be given.
func Ops() map[string]sandbox.Op {
	return map[string]sandbox.Op{opName: sandbox.NewOp(serve)}
}

// Writes reports whether the tool changes its file.
func (r Request) Writes() bool { return api.ClassOf(r.Tool) == api.ClassWrite }

// Run calls a tool in w.
//
// in is the content to write, or nil. The write takes effect only if in ends with io.EOF. If the
// tool fails early, a Read of in may outlast Run, until the caller closes in.
// A path outside the roots, or a redaction marker, is sandbox.ErrNotAllowed.
func Run(ctx context.Context, w *sandbox.Worker, req Request, in io.Reader, out *os.File) (result Result, err error) {
	if in == nil {
		err = w.Call(ctx, opName, req, &result, out)
		return result, err
	}
	feed, err := startFeed(in)
	if err != nil {
		return result, err
	}
	defer feed.close()
	err = w.Call(ctx, opName, req, &result, out, feed.content, feed.commit)
	if err != nil && feed.failure() != nil {
		err = fmt.Errorf("%s was left as it was: reading its content: %w", req.Args.Path, feed.failure())
	}
	return result, err
}

// serve is Run's other half, inside the worker.
func serve(ctx context.Context, req Request, files []*os.File) (Result, error) {
	out, in := files[0], &input{}
	if len(files) == 3 {
		in = &input{content: files[1], commit: files[2]}
	}
	t, err := locate(req)
	if err != nil {
		return Result{}, err
	}
	defer t.root.Close()
	result, err := t.run(ctx, req, in, out)
	return result, t.explain(err)
}

// A formatFunc turns a tool's content into the bytes of the file.
type formatFunc func(dst io.Writer, src io.Reader) error

func (t target) run(ctx context.Context, req Request, in io.Reader, out io.Writer) (Result, error) {
	var result Result
	var render renderFunc
	m, ext := markers(req.Markers), filepath.Ext(req.Args.Path)
	switch req.Tool {
	case api.ToolRead:
		return Result{}, t.read(out, req.Args.StartLine, req.Args.EndLine)
	case api.ToolList:
		return Result{}, t.list(out)
	case api.ToolSearch, api.ToolFind:
		notice, err := t.find(ctx, req, out)
		return Result{Notice: notice}, err
	case api.ToolWrite:
		render = m.guard(in, copyAll)
	case api.ToolEdit:
		render = func(dst io.Writer, old *original) (err error) {
			result.Notice, err = edit(dst, old, req.Args, m)
			return err
		}
	case api.ToolSpreadsheet:
		render = m.guard(in, func(dst io.Writer, src io.Reader) (err error) {
			result.Notice, err = office.Spreadsheet(dst, ext, src)
			return err
		})
	case api.ToolDocument:
		format := func(dst io.Writer, src io.Reader) error { return office.Document(dst, ext, src) }
		render = m.guard(in, format)
	default:
		return Result{}, errors.New("no such file tool: " + req.Tool)
	}
	digest, err := t.change(ctx, req, render, out)
	// An edit that another write overtook is made again on the new text, unless it was approved on the old.
	for errors.Is(err, errChanged) && req.Tool == api.ToolEdit && req.Expect == "" {
		digest, err = t.change(ctx, req, render, out)
	}
	if err != nil {
		return Result{}, err // after a cancellation, render may still be using result
	}
	result.Digest = digest
	return result, nil
}

func copyAll(dst io.Writer, src io.Reader) error {
	const bufferSize = 256 << 10
	_, err := io.CopyBuffer(dst, src, make([]byte, bufferSize))
	return err
}
