package secretfiles

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestParse(t *testing.T) {
	const random = "Zk3Vq8Lr2Xw9" + "Tb5Nc7Hd1Mf6"
	for _, c := range []struct {
		name, text string
		want       []string
	}{
		{".env", "\ufeffDB_PASSWORD=hunter22\r\n\r\nexport Jwt_Secret = 'two words' # note\r\n# OLD_TOKEN=old-one-1 " +
			"# note\r\n",
			[]string{"hunter22", "two words", "old-one-1"}},
		{".env.local", `PASS="a\"b#c1d"` + "\nOTHER=" + random + "==\nAPI_CRED=bob:Pa$SW0rd99",
			[]string{`a\"b#c1d`, `a"b#c1d`, random + "==", random, "bob:Pa$SW0rd99"}},
		{"prod.env", "DATABASE_URL=postgres://app:p%40ss99@db:5432/app\nCONN=Server=db;Password=hunter22;\n" +
			"WEBHOOK_URL=https://example.com/hooks/" + random, []string{"p%40ss99", "p@ss99", "hunter22", random}},
		{".env", "PORT=5432\nNODE_ENV=production\nDB_PASSWORD=postgres\nSECRET=changeme123\nAPI_KEY=your-api-key-here\n" +
			"TOKEN=<token>\nTOKEN=${OTHER}\nTOKEN_TTL=86400000\nSORT_KEY=created_at\nSECRET=/run/secrets/db\nPASSWORD=\n" +
			"HOST=db.example.com\nCLIENT_ID=" + random +
			"\nAPP=my-little-service-2\nURL=http://user:password@localhost:3000/a", nil},
		{".env.example", "DB_PASSWORD=local-dev-1\nTOKEN=" + random, []string{random}},
		{".npmrc", "registry=https://example.com/\n//example.com/:_authToken=abc-123-def\n", []string{"abc-123-def"}},
		{".netrc", "machine example.com\n login bob password hunter22\n", []string{"hunter22"}},
		{".pgpass", `db:5432:*:bob:hun\:ter22`, []string{`hun\:ter22`, "hun:ter22"}},
		{".git-credentials", "https://bob:hunter22@example.com\n", []string{"hunter22"}},
		{"credentials", "[default]\naws_secret_access_key = " + random + "\nregion = eu-west-1\n", []string{random}},
		{"credentials.json", `{"web":{"client_id":"a-1","client_secret":"hunter22"}}`, []string{"hunter22"}},
		{"Secrets.YAML", "db:\n  password: hunter22\n  user: app_user_1\n", []string{"hunter22"}},
		{"master.key", random + "\n", []string{random}},
		{"main.go", "PASSWORD=hunter22", nil},
	} {
		got := parse(kindOf(".", c.name), c.text).values
		if !slices.Equal(slices.Compact(slices.Sorted(slices.Values(got))), slices.Sorted(slices.Values(c.want))) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func setUp(t testing.TB) (*Finder, string) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	f := New(slog.New(slog.DiscardHandler))
	t.Cleanup(f.Close)
	return f, dir
}

func knows(f *Finder, root, value string) bool {
	return f.Open([]string{root}).Values().Mask(value) != value
}

func TestChangesAreNoticed(t *testing.T) {
	for _, watching := range []bool{true, false} {
		f, dir := setUp(t)
		if !watching {
			f.Close()
		}
		root := dir + "/root"
		step := 0
		write := func(name string) {
			t.Helper()
			step++
			value := fmt.Sprintf("hunter-%02d", step)
			put(t, root+"/"+name, "PASSWORD="+value)
			if !knows(f, root, value) {
				t.Errorf("watching %v: step %d, %s, was missed", watching, step, name)
			}
		}
		write(".env")
		write(".env") // of the same size, and perhaps the same time
		write("a/b/c/.env")
		must(t, os.Rename(root+"/a", root+"/z"))
		write("z/b/c/.env.local")
		must(t, os.Rename(root+"/z", dir+"/away"))
		write("z/b/c/.npmrc")
		must(t, os.RemoveAll(root+"/z"))
		write("z/b/c/new.env")
		must(t, os.RemoveAll(root))
		write("a/.env")
		write("a/b/.env")
		if !knows(f, root, "hunter-01") {
			t.Error("a value was forgotten with its file")
		}
	}
}

func TestPrivateKeysAreFound(t *testing.T) {
	f, root := setUp(t)
	put(t, root+"/deploy.pub", "")
	for i, name := range []string{"deploy", "tls/server.key", "id_ed25519", "signing-key.txt", "service-account.json"} {
		line := fmt.Sprintf("%064d", i)
		text := "-----BEGIN PRIVATE KEY-----\r\n" + line + "\r\n-----END PRIVATE KEY-----\r\n"
		if strings.HasSuffix(name, ".json") {
			text = fmt.Sprintf(`{"private_key": %q}`, text)
		}
		put(t, root+"/"+name, text)
		if !knows(f, root, line) {
			t.Errorf("%s was missed", name)
		}
	}
}

func TestLinksDoNotSteer(t *testing.T) {
	f, dir := setUp(t)
	root := dir + "/way/root"
	put(t, dir+"/outside/root/.env", "PASSWORD=outside-1")
	put(t, root+"/settings", "PASSWORD=inside-1")
	must(t, os.Symlink(root+"/settings", root+"/.env"))
	must(t, os.Symlink(dir+"/outside/root/.env", root+"/.env.absolute"))
	must(t, os.Symlink("../../outside/root/.env", root+"/.env.relative"))
	must(t, os.Symlink(dir+"/outside", root+"/folder"))
	must(t, syscall.Mkfifo(root+"/.env.fifo", 0o600))
	if !knows(f, root, "inside-1") || knows(f, root, "outside-1") {
		t.Error("want the value inside the root, and not the one outside")
	}
	must(t, os.RemoveAll(dir+"/way"))
	must(t, os.Symlink(dir+"/outside", dir+"/way"))
	if knows(f, root, "outside-1") {
		t.Error("a link above the root was followed")
	}
}

func TestOldValuesMakeRoom(t *testing.T) {
	f, root := setUp(t)
	f.Open([]string{root})
	tree := f.trees[root]
	tree.learn(content{values: []string{strings.Repeat("a", MaxValueBytes)}})
	put(t, root+"/.env", "PASSWORD=hunter22")
	if !knows(f, root, "hunter22") || tree.size != len("hunter22") {
		t.Errorf("the new value is missing, or old ones stayed: %d bytes", tree.size)
	}
}

// BenchmarkOpen measures a workspace of 100,000 files in 10,000 folders.
func BenchmarkOpen(b *testing.B) {
	f, root := setUp(b)
	for i := range 100_000 {
		put(b, fmt.Sprintf("%s/%d/%d/%d.go", root, i/1000, i/10, i), "")
	}
	put(b, root+"/.env", "PASSWORD=hunter22")
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			fresh := New(f.log)
			fresh.Open([]string{root})
			b.StopTimer()
			fresh.Close()
			b.StartTimer()
		}
	})
	f.Open([]string{root})
	b.Run("later", func(b *testing.B) {
		for b.Loop() {
			f.Open([]string{root}).Values()
		}
	})
}
