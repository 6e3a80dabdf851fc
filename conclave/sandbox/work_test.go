package sandbox

import (
	"strings"
	"testing"
	"time"

	"wardgate/internal/testkit"
)

func TestRealWork(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		argv  []string
		files map[string]string
		warm  string // what only the second run prints
	}{
		{[]string{"make"}, map[string]string{"Makefile": "out: file\n\tcp file out && chmod +x out\n"}, "up to date"},
		{[]string{"python3", "-v", "-m", "unittest"}, map[string]string{"test_it.py": `
import asyncio, tempfile, unittest
class Test(unittest.TestCase):
    def test(self):
        tempfile.TemporaryFile().close()
        asyncio.run(asyncio.sleep(0))
`}, "test_it.py\n# code object from '"},
		{[]string{"go", "test", "-vet=off", "."}, map[string]string{
			"go.mod":     "module example\n",
			"it_test.go": "package it\nimport \"testing\"\nfunc TestIt(t *testing.T) { t.TempDir() }\n",
		}, "(cached)"},
	} {
		t.Run(c.argv[0], func(t *testing.T) {
			testkit.Need(t, c.argv[0])
			t.Parallel()
			f := newFixture(t)
			for name, text := range c.files {
				f.write(f.work+"/"+name, text)
			}
			cold := f.succeeds(f.writing(), c.argv...)
			f.pool.expire(time.Now().Add(maxIdleTime)) // the caches must outlast the worker
			if warm := f.succeeds(f.writing(), c.argv...); strings.Contains(cold, c.warm) || !strings.Contains(warm, c.warm) {
				t.Errorf("want %q in the second run only:\n%s", c.warm, warm)
			}
		})
	}
}

func TestATestThatListensOnLoopback(t *testing.T) {
	testkit.Need(t, "python3")
	f := newFixture(t, unisolated)
	f.write(f.work+"/test_it.py", `
import socket, unittest
class Test(unittest.TestCase):
    def test(self):
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
            server.accept()[0].close()
`)
	output := f.denied(f.writing(), "python3", "-m", "unittest")
	if line := f.pool.Explain(1, []byte(output), f.writing()); !strings.Contains(line, "network: true") {
		t.Errorf("%s\nexplained as %q", output, line)
	}
	f.succeeds(f.online(), "python3", "-m", "unittest")
}
