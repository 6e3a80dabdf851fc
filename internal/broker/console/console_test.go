package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func get(path, etag string) *httptest.ResponseRecorder {
	mux, w, r := http.NewServeMux(), httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	Register(mux)
	r.Header.Set("If-None-Match", etag)
	mux.ServeHTTP(w, r)
	return w
}

func TestPages(t *testing.T) {
	for _, path := range []string{"/", "/hitl", "/pairing"} {
		w := get(path, "")
		policy := w.Header().Get("Content-Security-Policy")
		if w.Code != 200 || !strings.HasPrefix(w.Header().Get("Content-Type"), "text/html") ||
			!strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: %d %v", path, w.Code, w.Header())
		}
		if again := get(path, w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s, unchanged: %d", path, again.Code)
		}
	}
	if w := get("/ui/", ""); w.Header().Get("Location") != "/" {
		t.Errorf("/ui/: %d %v", w.Code, w.Header())
	}
	for _, path := range []string{"/ui/static/absent.js", "/ui/static/..%2fconsole.go", "/ui/static/"} {
		if w := get(path, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, w.Code)
		}
	}
}

func TestEveryFileThatIsNamedIsServedFromHere(t *testing.T) {
	reference := regexp.MustCompile(`(?:\} from |url\(|src[=:] ?|<link [^>]*href=)"([^"]+)"`)
	names, _ := fs.Glob(static, "static/*")
	found := 0
	for _, name := range names {
		for _, match := range reference.FindAllStringSubmatch(get("/ui/"+name, "").Body.String(), -1) {
			file := strings.TrimPrefix(strings.TrimPrefix(match[1], "./"), "/ui/static/")
			if found++; get("/ui/static/"+file, "").Code != 200 {
				t.Errorf("%s names %s", name, match[1])
			}
		}
	}
	if found < len(names) {
		t.Errorf("only %d references in %d files", found, len(names))
	}
}
