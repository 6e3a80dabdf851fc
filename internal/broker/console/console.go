// Package console serves the operator's pages, which are embedded as they were written.
// [Register] adds their routes. The pages hold no data and so need no sign-in: all that they
// show or change goes through package admin.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"time"
)

//go:embed static
var static embed.FS

// contentPolicy lets a page load its own files and call its own broker, and nothing else.
// With no Trusted Types policy allowed, the browser refuses to turn any string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Register adds the pages and their files to mux.
func Register(mux *http.ServeMux) {
	for _, path := range []string{"/{$}", "/hitl", "/pairing"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { serve(w, r, "index.html") })
	}
	mux.Handle("GET /ui/{$}", http.RedirectHandler("/", http.StatusFound))
	mux.HandleFunc("GET /ui/static/{name}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, r.PathValue("name"))
	})
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	data, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	// Browsers ask each time, so that an upgrade never leaves old scripts beside new ones.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
