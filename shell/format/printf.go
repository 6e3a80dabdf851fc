package format

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/ncruces/go-strftime"
)

// Errors of [Printf.Format] that are not bash's.
var (
	ErrTooLong     = errors.New("the output is too long")
	ErrUnsupported = errors.New("printf's %a or %n")
)

// Printf is one run of the builtin.
type Printf struct {
	Args     []string
	MaxBytes int
	Zone     func() *time.Location // for %(...)T

	Output   []byte
	Problems []string // for stderr
	Failed   bool
	stopped  bool
}

// Format applies the format, and again for as long as arguments remain.
func (p *Printf) Format(format string) error {
	for {
		before := len(p.Args)
		if err := p.pass(format); err != nil || p.stopped || len(p.Args) == 0 || len(p.Args) == before {
			return err
		}
	}
}

func (p *Printf) pass(format string) (err error) {
	for format != "" && !p.stopped && err == nil {
		switch {
		case format[0] == '\\':
			p.Output, format = appendEscape(p.Output, format[1:], template)
		case strings.HasPrefix(format, "%%"):
			p.Output, format = append(p.Output, '%'), format[2:]
		case format[0] == '%':
			format, err = p.convert(format)
		default:
			p.Output, format = append(p.Output, format[0]), format[1:]
		}
		if len(p.Output) > p.MaxBytes {
			return ErrTooLong
		}
	}
	return err
}

func (p *Printf) complain(format string, args ...any) {
	const most = 100
	if len(p.Problems) < most {
		p.Problems = append(p.Problems, fmt.Sprintf(format, args...))
	}
	p.Failed = true
}

func (p *Printf) next() (arg string) {
	if len(p.Args) > 0 {
		arg, p.Args = p.Args[0], p.Args[1:]
	}
	return arg
}

// conversion is what stands between a "%" and its letter.
type conversion struct {
	flags            string
	width, precision int // a precision below 0 is none
}

func (c conversion) has(flag string) bool { return strings.Contains(c.flags, flag) }

func (p *Printf) convert(format string) (rest string, err error) {
	rest = strings.TrimLeft(format[1:], "#'-+ 0")
	c := conversion{flags: format[1 : len(format)-len(rest)], precision: -1}
	c.width, rest = p.count(rest)
	if c.width < 0 {
		c.flags, c.width = c.flags+"-", -c.width
	}
	if strings.HasPrefix(rest, ".") {
		c.precision, rest = p.count(rest[1:])
	}
	rest = strings.TrimLeft(rest, "hjlLtz")
	if max(c.width, c.precision) > p.MaxBytes {
		return "", ErrTooLong
	} else if rest == "" {
		p.complain("`%s': missing format character", format)
		p.stopped = true
		return "", nil
	}
	switch letter := rest[0]; letter {
	case 's':
		p.text(c, p.next())
	case 'c':
		c.precision = 1
		p.text(c, p.next()+"\x00")
	case 'b':
		var text string
		text, p.stopped = Unescape(p.next(), argument)
		p.text(c, text)
	case 'q':
		p.text(c, Backslashed(p.next()))
	case 'Q':
		p.pad(c, "", Backslashed(c.cut(p.next())), false)
	case 'd', 'i', 'u', 'o', 'x', 'X':
		p.integer(c, letter)
	case 'e', 'E', 'f', 'F', 'g', 'G':
		return rest[1:], p.float(c, letter)
	case 'a', 'A', 'n':
		return "", ErrUnsupported
	default:
		if layout, after, found := strings.Cut(rest[1:], ")T"); letter == '(' && found {
			p.text(c, strftime.Format(cmp.Or(layout, "%X"), p.moment()))
			return after, nil
		}
		p.complain("`%c': invalid format character", letter)
		p.stopped = true
	}
	return rest[1:], nil
}

// count reads a width or a precision.
func (p *Printf) count(format string) (n int, rest string) {
	if rest, ok := strings.CutPrefix(format, "*"); ok {
		return int(max(min(int64(p.number(true)), math.MaxInt32), -math.MaxInt32)), rest
	}
	rest = strings.TrimLeft(format, "0123456789")
	n, _ = strconv.Atoi(format[:len(format)-len(rest)]) // none is 0, and too many digits the largest
	return n, rest
}

func (c conversion) cut(text string) string {
	if c.precision >= 0 {
		return text[:min(c.precision, len(text))]
	}
	return text
}

func (p *Printf) text(c conversion, text string) { p.pad(c, "", c.cut(text), false) }

func (p *Printf) pad(c conversion, prefix, text string, zeros bool) {
	room := max(c.width-len(prefix)-len(text), 0)
	switch {
	case c.has("-"):
		text += strings.Repeat(" ", room)
	case zeros && c.has("0"):
		prefix += strings.Repeat("0", room)
	default:
		prefix = strings.Repeat(" ", room) + prefix
	}
	p.Output = append(append(p.Output, prefix...), text...)
}

func (c conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.has("+"):
		return "+"
	case c.has(" "):
		return " "
	}
	return ""
}

func (p *Printf) integer(c conversion, letter byte) {
	signed := letter == 'd' || letter == 'i'
	value := p.number(signed)
	prefix, base := "", 10
	switch {
	case signed:
		prefix = c.sign(int64(value) < 0)
		if prefix == "-" {
			value = -value
		}
	case letter == 'o':
		base = 8
	case letter != 'u':
		base = 16
		if c.has("#") && value != 0 {
			prefix = "0" + string(letter)
		}
	}
	text := strconv.FormatUint(value, base)
	if value == 0 && c.precision == 0 {
		text = ""
	}
	text = strings.Repeat("0", max(c.precision-len(text), 0)) + text
	if letter == 'o' && c.has("#") && !strings.HasPrefix(text, "0") {
		text = "0" + text
	} else if letter == 'X' {
		text = strings.ToUpper(text)
	}
	p.pad(c, prefix, text, c.precision < 0)
}

// characterCode reads an argument such as 'a, which stands for the code of its second character.
func characterCode(arg string) (code rune, ok bool) {
	if arg == "" || arg[0] != '\'' && arg[0] != '"' {
		return 0, false
	}
	code, size := utf8.DecodeRuneInString(arg[1:] + "\x00")
	if size == 1 && len(arg) > 1 {
		code = rune(arg[1])
	}
	return code, true
}

// number reads the next argument as strtoimax or strtoumax does.
func (p *Printf) number(signed bool) uint64 {
	arg := p.next()
	if code, ok := characterCode(arg); ok || arg == "" {
		return uint64(code)
	}
	text, negative := strings.CutPrefix(strings.TrimLeft(arg, " \t\n"), "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	base, kind := 10, "number"
	if len(text) > 1 && text[0] == '0' && text[1]|0x20 == 'x' {
		base, kind = 16, "hex number"
		text = text[2:]
	} else if len(text) > 1 && text[0] == '0' && '0' <= text[1] && text[1] <= '9' {
		base, kind = 8, "octal number"
	}
	_, length := digits(text, base, len(text))
	if length == 0 || length < len(text) {
		p.complain("%.200s: invalid %s", arg, kind)
	}
	value, err := strconv.ParseUint(text[:length], base, 64)
	switch {
	case signed && negative:
		return -min(value, 1<<63)
	case signed:
		return min(value, math.MaxInt64)
	case negative && err == nil:
		return -value
	}
	return value
}

var floatPrefix = sync.OnceValue(func() *regexp.Regexp {
	const decimal = `(\d{1,999}\.?\d{0,999}|\.\d{1,999})(e[-+]?\d{1,4})?`
	return regexp.MustCompile(`^(?i)[-+]?(0x[0-9a-f]{1,99}|` + decimal + `|inf(inity)?|nan)`)
})

// longDoubleBits is the precision in which bash reads a float on x86-64.
const longDoubleBits = 64

func (p *Printf) float(c conversion, letter byte) error {
	const maxPrecision = 10_000
	if c.precision > maxPrecision {
		return ErrTooLong
	} else if c.precision < 0 {
		c.precision = 6
	}
	arg := p.next()
	if code, ok := characterCode(arg); ok {
		arg = strconv.Itoa(int(code))
	}
	trimmed := strings.TrimLeft(arg, " \t\n")
	number := floatPrefix().FindString(trimmed)
	if number != trimmed {
		p.complain("%.200s: invalid number", arg)
	}
	text := strings.ToLower(strings.TrimLeft(number, "+-"))
	finite := !strings.Contains(text, "n")
	if finite {
		value, _, err := big.ParseFloat(text, 0, longDoubleBits, big.ToNearestEven)
		if err != nil {
			value = new(big.Float)
		}
		text = c.floatText(value, letter|0x20)
	} else {
		text = text[:3]
	}
	if letter < 'a' {
		text = strings.ToUpper(text)
	}
	p.pad(c, c.sign(strings.HasPrefix(number, "-")), text, finite)
	return nil
}

func (c conversion) floatText(value *big.Float, letter byte) string {
	general := letter == 'g'
	if general {
		letter, c.precision = 'e', max(c.precision, 1)-1
		_, after, _ := strings.Cut(value.Text('e', c.precision), "e")
		if exponent, _ := strconv.Atoi(after); exponent >= -4 && exponent <= c.precision {
			letter, c.precision = 'f', c.precision-exponent
		}
	}
	mantissa, exponent, scientific := strings.Cut(value.Text(letter, c.precision), "e")
	switch point := strings.Contains(mantissa, "."); {
	case c.has("#") && !point:
		mantissa += "."
	case general && point && !c.has("#"):
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if scientific {
		return mantissa + "e" + exponent
	}
	return mantissa
}

// moment reads the argument of %(...)T. None, -1 and -2 stand for now.
func (p *Printf) moment() time.Time {
	seconds := int64(-1)
	if len(p.Args) > 0 {
		seconds = int64(p.number(true))
	}
	if seconds == -1 || seconds == -2 {
		return time.Now().In(p.Zone())
	}
	return time.Unix(seconds, 0).In(p.Zone())
}
