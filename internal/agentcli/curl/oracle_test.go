package curl

import (
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/testkit"
)

// sameAsCurl lists calls for which we must do as real curl does. A word that starts with "/" is the path.
var sameAsCurl = [][]string{
	{"/a"},
	{"--url", "/a?x=1&y=%20"},
	{"/a/../b/./c//d/"},
	{"--path-as-is", "/a/../b"},
	{"/group%2Fproject/x#fragment"},
	{"-g", "/a?filter[x]=1"},
	{"--", "/a"},
	{"-XPOST", "/a"},
	{"/a", "--request", "DELETE"},
	{"-sSLXPATCH", "/a", "-dx=1"},
	{"-H", "X-Custom: one", "--header", "x-custom:two", "/a"},
	{"-H", "X-Custom;", "-H", "Accept:", "/a"},
	{"-H", "@headers", "/a"},
	{"-H", "Content-Type:", "-d", "x", "/a"},
	{"-A", "probe/1", "/a"},
	{"-d", "a=1", "--data", "b=2 3", "/a"},
	{"-d", "", "/a"},
	{"-d", "-5", "/a"},
	{"-d", `{"a":1}`, "/a"},
	{"-d", `{"a":1}`, "-H", "content-type: application/json", "/a"},
	{"-X", "GET", "-d", "a=1", "/a"},
	{"-d", "@lines.txt", "/a"},
	{"--data-ascii", "@-", "/a"},
	{"--data-raw", "@lines.txt", "/a"},
	{"--data-binary", "@blob", "-d", "more", "/a"},
	{"--data-binary", "@-", "/a"},
	{"--data-urlencode", "q=a b&c/é~*+", "--data-urlencode", "=x=y", "--data-urlencode", "bare text", "/a"},
	{"--data-urlencode", "q@lines.txt", "--data-urlencode", "@-", "--data-urlencode", "to=a@b", "/a"},
	{"--json", `{"a":`, "--json", `1}`, "/a"},
	{"--json", "@lines.txt", "-X", "PUT", "/a"},
	{"--json", "@-", "-H", "Content-Type: application/vnd.api+json", "-H", "Accept: text/plain", "/a"},
	{"-G", "-d", "a=1", "--data-urlencode", "q=x,y", "/a"},
	{"--get", "-d", "a=1", "/a?first=0"},
	{"-GI", "-d", "a=1", "/a"},
	{"-G", "-X", "DELETE", "-d", "a=1", "/a"},
	{"-F", "a=1", "--form", "b= two words ", "-F", "empty=", "/a"},
	{"-F", "f=@lines.txt", "-F", "g=@blob", "-F", "h=@./my pic.PNG", "/a"},
	{"-F", "f=@blob;type=text/csv;filename=x.csv", "-F", "g=@blob;filename=y.pdf", "/a"},
	{"-F", "f=<lines.txt", "-F", "g=<blob", "-F", "h=<my pic.PNG", "/a"},
	{"-F", "f=@-", "/a"},
	{"-F", "f=<-", "/a"},
	{"-F", `meta={"a":1};type=application/json; charset=utf-8`, "/a"},
	{"-F", `a="x;y \"z\""`, "-F", `b"c=@blob;filename="p;q\"r"`, "-F", "c=text;filename=c.txt", "/a"},
	{"--form-string", "a=@x;type=y", "/a"},
	{"-F", "a=1", "-H", "Content-Type: multipart/related", "/a"},
	{"-F", "a=1", "-H", "Content-Type: multipart/form-data", "/a"},
	{"-T", "blob", "/a"},
	{"--upload-file", "./my pic.PNG", "/dir/"},
	{"-T", "-", "-X", "POST", "/dir/"},
	{"-I", "/a"},
	{"--head", "/status/404"},
	{"-i", "/a"},
	{"--include", "-L", "/status/302?to=/b"},
	{"-o", "out", "/a"},
	{"--output", "out", "-i", "/a"},
	{"-o", "-", "/a"},
	{"-D", "-", "-o", "out", "/a"},
	{"--dump-header", "out", "/a"},
	{"--silent", "--show-error", "--verbose", "--compressed", "-N", "--no-progress-meter", "/a"},
	{"-f", "/a"},
	{"--fail", "-o", "out", "/status/500"},
	{"-f", "/status/404"},
	{"--fail-with-body", "/status/404"},
	{"/status/301?to=/b"},
	{"-L", "-d", "a=1", "/status/301?to=/b"},
	{"--location", "-F", "a=1", "/status/303?to=../b"},
	{"-L", "-X", "POST", "-d", "a=1", "/status/302?to=/b"},
	{"-L", "--data-binary", "@-", "/status/307?to=/b"},
	{"-L", "-T", "blob", "/status/308?to=/b"},
	{"-L", "-T", "blob", "/status/302?to=/b"},
	{"-L", "-T", "blob", "/status/303?to=/b"},
	{"-m", "30", "--max-time", "29.5", "/a"},
	{"-o", "out", "-w", `%{http_code}\t%{response_code} %{content_type} %{size_download} 100%% \x\n`, "/status/418"},
	{"-L", "--write-out", "%{url_effective} %{num_redirects} %{method}", "/status/302?to=/b"},
	{"-d", "abc", "-w", "%{redirect_url} %{size_upload}", "/status/302?to=/b"},
	{"-w", "@lines.txt", "/a"},
}

func TestSameAsCurl(t *testing.T) {
	testkit.Need(t, "curl")
	b := newBroker(t)
	writeFiles(t, map[string]string{
		"lines.txt": "a=1\r\nb=2 &\n", "blob": "\x00\xff\r\n", "my pic.PNG": "png",
		"headers": "X-Custom: one\r\n\r\nAccept: text/csv\r\n",
	})
	const stdin = "from\nstdin\n"
	// outcome is all that a call leaves behind.
	outcome := func(stdout string) []any {
		file, err := os.ReadFile("out")
		os.Remove("out")
		sent := b.take()
		for i := range sent {
			sent[i].Target = api.LowerEscapes(sent[i].Target) // curl's versions differ in this
		}
		return []any{sent, stdout, string(file), err == nil}
	}
	for _, args := range sameAsCurl {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			curl := exec.Command("curl", "-q", "--noproxy", "*", "-H", "Expect:")
			for _, arg := range args {
				if strings.HasPrefix(arg, "/") {
					arg = b.URL + arg
				}
				curl.Args = append(curl.Args, arg)
			}
			curl.Stdin = strings.NewReader(stdin)
			stdout, err := curl.Output()
			want := outcome(string(stdout))
			if len(want[0].([]seen)) == 0 {
				t.Fatalf("curl sent nothing: %v", err)
			}
			ours := run(t, b.URL, strings.NewReader(stdin), args...)
			if got := outcome(ours.stdout); !reflect.DeepEqual(got, want) {
				t.Errorf("\nours: %q\ncurl: %q\nstderr: %s", got, want, ours.stderr)
			}
		})
	}
}

func TestEveryFlagIsComparedWithCurl(t *testing.T) {
	for _, f := range new(Command).flags() {
		compared := slices.ContainsFunc(slices.Concat(sameAsCurl...), func(arg string) bool {
			return arg == "--"+f.long || arg == "-"+string(f.short)
		})
		if f.refusal == "" && !compared {
			t.Errorf("no call in sameAsCurl has %v", f)
		}
	}
}
