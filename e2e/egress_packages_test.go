package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"wardgate/internal/testkit"
)

func zipOf(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range files {
		w, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(w, content)
		must(t, err)
	}
	must(t, archive.Close())
	return packed.String()
}

func tarballOf(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for name, content := range files {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), compressed.Close()))
	return packed.String()
}

// serveRegistries serves one package each for npm, pip and Go. npm's tarball is on another host.
func serveRegistries(t *testing.T, web *internet) {
	for path, content := range map[string]string{
		"/npm/greeter": `{"name": "greeter", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{"name": "greeter", "version": "1.0.0", "dist": {"tarball": "https://cdn.example.com/greeter.tgz"}}}}`,
		"/greeter.tgz": tarballOf(t, map[string]string{
			"package/package.json": `{"name": "greeter", "version": "1.0.0"}`,
			"package/index.js":     `console.log("greeted by npm")`,
		}),
		"/simple/greeter/": `<!DOCTYPE html><html><a href="/greeter-1.0-py3-none-any.whl">greeter-1.0-py3-none-any.whl</a>`,
		"/greeter-1.0-py3-none-any.whl": zipOf(t, map[string]string{
			"greeter.py":                     `print("greeted by pip")`,
			"greeter-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
			"greeter-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"greeter-1.0.dist-info/RECORD":   "",
		}),
		"/go/example.com/greeter/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"/go/example.com/greeter/@v/v1.0.0.mod":  "module example.com/greeter\n",
		"/go/example.com/greeter/@v/v1.0.0.zip": zipOf(t, map[string]string{
			"example.com/greeter@v1.0.0/go.mod": "module example.com/greeter\n",
		}),
	} {
		web.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) })
	}
}

func TestPackageManagersNeedNoFlags(t *testing.T) {
	if !slow() {
		t.Skip("starts npm, pip, go and node; set WARDGATE_TEST_FULL=1")
	}
	if !inPrivateNetwork(t) {
		return
	}
	testkit.Need(t, "node", "npm", "python3", "go")
	s := prepare(t)
	web := s.serveInternet()
	serveRegistries(t, web)
	s.serveForge(web, "github.example.com", s.Key("FORGE_TOKEN"))
	s.startOnline(strings.Replace(throughGateway, "allow: [", "allow: [cdn.example.com, ", 1), `,
    npm_config_registry: "https://packages.example.com/npm/", PIP_INDEX_URL: "https://packages.example.com/simple/",
    GOPROXY: "https://packages.example.com/go", GONOSUMDB: example.com, GOFLAGS: -modcacherw`)

	s.line("npm config get update-notifier").expect(t, 0, "false") // or its own check would ask about a host
	s.put("package.json", `{"name": "app", "dependencies": {"greeter": "1.0.0"}}`)
	s.line("npm install && node node_modules/greeter").expect(t, 0, "greeted by npm")
	s.line("python3 -m pip install --target site greeter; python3 site/greeter.py").expect(t, 0, "greeted by pip")
	s.put("go.mod", "module app\n\ngo 1.21\n\nrequire example.com/greeter v1.0.0\n")
	s.line("go mod download example.com/greeter && cat go.sum").expect(t, 0, "example.com/greeter v1.0.0 h1:")

	s.put("get.mjs", `
		import { createServer } from "node:http";
		const own = createServer((_, response) => response.end("my own")).listen(0, "127.0.0.1");
		await new Promise((listening) => own.once("listening", listening));
		for (const url of ["http://127.0.0.1:" + own.address().port, ...process.argv.slice(2)]) {
			console.log(await (await fetch(url)).text());
		}
		process.exit();`)
	got := s.line("NODE_OPTIONS=--no-deprecation node get.mjs https://packages.example.com/hello http://cdn.example.com/hello " +
		"https://github.example.com/api/v3/user")
	got.expect(t, 0, "my own", "hello from packages", "hello from cdn", `"login":"sam"`)
	s.line("node get.mjs https://new.example.com/hello").fails(t, "new.example.com:443")
	s.line(`python3 -c 'import urllib.request as u; print(u.urlopen("https://github.example.com/api/v3/user").read())'`).
		expect(t, 0, "sam")
}
