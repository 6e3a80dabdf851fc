package scan

import (
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func sourceText(b *testing.B) (all []byte) {
	for _, folder := range []string{"net", "go", "os"} {
		eachText(b, filepath.Join(goSource(b), folder), func(path string, text []byte) {
			if strings.HasSuffix(path, ".go") {
				all = append(all, text...)
			}
		})
	}
	return all
}

func benchmarkPass(b *testing.B, f *Filter, opts PassOptions, text []byte) {
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		pass := f.Begin(opts)
		w := pass.Writer(io.Discard)
		for block := range slices.Chunk(text, 64<<10) {
			_, _ = w.Write(block)
		}
		pass.End()
	}
}

func BenchmarkPass(b *testing.B) {
	source, secrets := sourceText(b), manySecrets()
	screened := PassOptions{Screen: true, Threshold: balanced}
	defaults := compile(b, nil, secrets[:3]...)
	withPasswords := compile(b, redacting(apiKeys, passwords, privateKeys), secrets[:3]...)
	custom := compile(b, &Spec{
		Action:         Redact,
		CustomPatterns: []CustomPattern{{Pattern: `\w+@corp\.example`}, {Pattern: `\b\d{9}\b`}},
	})
	item := `{"id":10482,"title":"Buy milk and eggs","done":false,"due":"2027-01-02"},`
	for _, c := range []struct {
		name string
		f    *Filter
		opts PassOptions
		text []byte
	}{
		{"filters", defaults, PassOptions{}, source},
		{"screen", defaults, screened, source},
		{"passwords", withPasswords, screened, source},
		{"secrets", compile(b, nil, secrets...), screened, source},
		{"pii", defaults, PassOptions{PII: true, Screen: true, Threshold: 0.5}, source},
		{"custom", custom, screened, source},
		{"keys", defaults, screened, []byte(strings.Repeat(pemKey("RSA ", 1200)+"\n", 100))},
		{"100B", defaults, screened, []byte(strings.Repeat("a line of the output\n", 5))},
		{"4KiB", withPasswords, screened, []byte("[" + strings.Repeat(item, 4096/len(item)) + "{}]")},
	} {
		b.Run(c.name, func(b *testing.B) { benchmarkPass(b, c.f, c.opts, c.text) })
	}
}

func BenchmarkMask(b *testing.B) {
	c := NewCompiler(manySecrets()[:3])
	b.ReportAllocs()
	for b.Loop() {
		c.Mask("git log --oneline -n 20 | grep fix")
	}
}

func BenchmarkNewCompiler(b *testing.B) {
	secrets := manySecrets()
	b.ReportAllocs()
	for b.Loop() {
		NewCompiler(secrets)
	}
}
