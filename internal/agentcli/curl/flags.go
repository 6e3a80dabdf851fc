package curl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"wardgate/internal/conffile"
	"wardgate/internal/term"
)

// Command is a parsed call.
type Command struct {
	// EnvFile is the value of -env, which is wardgate-cli's own flag.
	EnvFile string

	targets  []string
	method   string
	headers  []string
	data     []item
	form     []item
	upload   string
	output   string
	dump     string
	writeOut string
	maxTime  time.Duration

	get, head, include, location, pathAsIs         bool
	silent, showError, verbose, fail, failWithBody bool
}

// item is the value of a flag that adds to the body, with that flag's long name.
type item struct{ flag, value string }

// A flag has exactly one of on, set and refusal.
type flag struct {
	long    string
	short   byte
	on      *bool
	set     func(value string) error
	refusal string
}

func (c *Command) flags() []flag {
	adds := func(long string, short byte, list *[]item) flag {
		return flag{long: long, short: short, set: func(value string) error {
			*list = append(*list, item{long, value})
			return nil
		}}
	}
	return append(refusedFlags(),
		adds("data", 'd', &c.data), adds("data-ascii", 0, &c.data), adds("data-raw", 0, &c.data),
		adds("data-binary", 0, &c.data), adds("data-urlencode", 0, &c.data), adds("json", 0, &c.data),
		adds("form", 'F', &c.form), adds("form-string", 0, &c.form),
		flag{long: "url", set: appendTo(&c.targets, "")},
		flag{long: "header", short: 'H', set: appendTo(&c.headers, "")},
		flag{long: "user-agent", short: 'A', set: appendTo(&c.headers, "User-Agent: ")},
		flag{long: "request", short: 'X', set: store(&c.method)},
		flag{long: "write-out", short: 'w', set: store(&c.writeOut)},
		flag{long: "upload-file", short: 'T', set: storeFile(&c.upload)},
		flag{long: "output", short: 'o', set: storeFile(&c.output)},
		flag{long: "dump-header", short: 'D', set: storeFile(&c.dump)},
		flag{long: "max-time", short: 'm', set: c.setMaxTime},
		flag{long: "get", short: 'G', on: &c.get},
		flag{long: "head", short: 'I', on: &c.head},
		flag{long: "include", short: 'i', on: &c.include},
		flag{long: "location", short: 'L', on: &c.location},
		flag{long: "path-as-is", on: &c.pathAsIs},
		flag{long: "silent", short: 's', on: &c.silent},
		flag{long: "show-error", short: 'S', on: &c.showError},
		flag{long: "verbose", short: 'v', on: &c.verbose},
		flag{long: "fail", short: 'f', on: &c.fail},
		flag{long: "fail-with-body", on: &c.failWithBody},
		// These are accepted and ignored, since they ask for the default.
		flag{long: "compressed", on: new(bool)},
		flag{long: "globoff", short: 'g', on: new(bool)},
		flag{long: "no-buffer", short: 'N', on: new(bool)},
		flag{long: "no-progress-meter", on: new(bool)},
	)
}

func refusedFlags() []flag {
	const (
		trust       = "it would let another server pose as the broker and take the agent's key; the operator can set ca_file"
		destination = "it would change where the request goes, and requests go to the broker alone"
		flagFile    = "a file of flags could change where the request goes; give them on the command line"
		credential  = "the broker adds the endpoint's credential; leave it out"
	)
	flags := []flag{
		{long: "insecure", short: 'k', refusal: trust},
		{long: "proxy", short: 'x', refusal: destination},
		{long: "proxytunnel", short: 'p', refusal: destination},
		{long: "config", short: 'K', refusal: flagFile},
		{long: "user", short: 'u', refusal: credential},
		{long: "netrc", short: 'n', refusal: credential},
		{long: "range", short: 'r', refusal: "a part of a body cannot be filtered; fetch all of it"},
	}
	refuse := func(reason string, names ...string) {
		for _, long := range names {
			flags = append(flags, flag{long: long, refusal: reason})
		}
	}
	refuse(trust, "cacert", "capath", "proxy-insecure", "doh-insecure")
	refuse(destination, "connect-to", "resolve", "unix-socket", "abstract-unix-socket", "preproxy", "proxy1.0",
		"socks4", "socks4a", "socks5", "socks5-hostname", "doh-url", "dns-servers", "interface", "alt-svc",
		"request-target", "location-trusted")
	refuse(credential, "oauth2-bearer", "aws-sigv4")
	return flags
}

func store(to *string) func(string) error {
	return func(value string) error {
		*to = value
		return nil
	}
}

func storeFile(to *string) func(string) error {
	return func(value string) error {
		if value == "" || *to != "" {
			return errors.New("takes one file's name, once")
		}
		*to = value
		return nil
	}
}

func appendTo(list *[]string, prefix string) func(string) error {
	return func(value string) error {
		*list = append(*list, prefix+value)
		return nil
	}
}

func (c *Command) setMaxTime(value string) error {
	const longest = 1e9
	seconds, err := strconv.ParseFloat(value, 64)
	if valid := err == nil && seconds >= 0 && seconds <= longest; !valid {
		return fmt.Errorf("takes a number of seconds, not %q", value)
	}
	c.maxTime = time.Duration(seconds * float64(time.Second))
	return nil
}

// Parse reads curl's flags and one path, in any order. It opens no file. Every error is a wrong call.
func Parse(args []string) (*Command, error) {
	c := new(Command)
	p := parser{flags: c.flags(), rest: args}
	for len(p.rest) > 0 {
		if file, rest, ok := term.CutEnv(p.rest); ok {
			c.EnvFile, p.rest = file, rest
			continue
		}
		switch arg := p.take(); {
		case arg == "-env" || arg == "--env":
			return nil, fmt.Errorf("%s needs a file", arg)
		case arg == "--":
			c.targets, p.rest = append(c.targets, p.rest...), nil
		case len(arg) < 2 || arg[0] != '-':
			c.targets = append(c.targets, arg)
		default:
			if err := p.option(arg); err != nil {
				return nil, err
			}
		}
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

type parser struct {
	flags []flag
	rest  []string
}

func (p *parser) take() string {
	arg := p.rest[0]
	p.rest = p.rest[1:]
	return arg
}

// option reads --long, --long=value, the same with one dash, or a bundle such as -sSXPOST.
func (p *parser) option(arg string) error {
	name, value, joined := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
	if i := slices.IndexFunc(p.flags, func(f flag) bool { return f.long == name }); i >= 0 {
		return p.apply(p.flags[i], value, joined)
	}
	if arg[1] == '-' {
		var names []string
		for _, f := range p.flags {
			if f.refusal == "" {
				names = append(names, "--"+f.long)
			}
		}
		return conffile.Unknown("flag", "--"+name, names)
	}
	for at := 1; at < len(arg); at++ {
		i := slices.IndexFunc(p.flags, func(f flag) bool { return f.short != 0 && f.short == arg[at] })
		if i < 0 {
			return fmt.Errorf("the flag %q is not supported", "-"+arg[at:at+1])
		}
		if p.flags[i].on == nil {
			return p.apply(p.flags[i], arg[at+1:], at+1 < len(arg))
		}
		*p.flags[i].on = true
	}
	return nil
}

func (p *parser) apply(f flag, value string, joined bool) error {
	switch {
	case f.refusal != "":
		return fmt.Errorf("%v is refused: %s", f, f.refusal)
	case f.on != nil && joined:
		return fmt.Errorf("%v takes no value", f)
	case f.on != nil:
		*f.on = true
		return nil
	case !joined && len(p.rest) == 0:
		return fmt.Errorf("%v needs a value", f)
	case !joined:
		value = p.take()
	}
	if err := f.set(value); err != nil {
		return fmt.Errorf("%v %w", f, err)
	}
	return nil
}

func (f flag) String() string {
	if f.short == 0 {
		return "--" + f.long
	}
	return fmt.Sprintf("-%c (--%s)", f.short, f.long)
}

// check refuses flags that ask for two different requests.
func (c *Command) check() error {
	switch {
	case len(c.targets) == 0:
		return errors.New("the path is missing; give one such as /ENDPOINT/tasks")
	case len(c.targets) > 1:
		return fmt.Errorf("one path at a time, and %q is a second; quote a value that has spaces", c.targets[1])
	}
	var kinds []string
	for _, kind := range []struct {
		name  string
		given bool
	}{{"-d", c.data != nil && !c.get}, {"-F", c.form != nil}, {"-T", c.upload != ""}, {"-I", c.head}} {
		if kind.given {
			kinds = append(kinds, kind.name)
		}
	}
	if len(kinds) > 1 {
		return fmt.Errorf("%s and %s ask for different requests; give one of them", kinds[0], kinds[1])
	}
	if method := cmp.Or(c.method, "GET"); !isToken(method) {
		return fmt.Errorf("%q is not an HTTP method", method)
	}
	return nil
}

// isToken reports whether text may be a method or a header's name.
func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}
