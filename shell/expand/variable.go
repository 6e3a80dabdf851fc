package expand

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"wardgate/shell/format"
)

// Attrs is a set of a variable's attributes.
type Attrs uint16

// The attributes, in the order of AttrLetters.
const (
	Indexed Attrs = 1 << iota
	Associative
	Integer
	NameRef
	ReadOnly
	Traced
	Exported
	Lower
	Upper
	// Dynamic marks a variable such as RANDOM: the [Host] gives its value and is told of each assignment.
	Dynamic

	Array = Indexed | Associative
)

// AttrLetters are the flags of declare that set the attributes.
const AttrLetters = "aAinrtxlu"

// Has reports whether any of the given attributes is set.
func (a Attrs) Has(attrs Attrs) bool { return a&attrs != 0 }

func (a Attrs) String() (letters string) {
	for i, letter := range AttrLetters {
		if a.Has(1 << i) {
			letters += string(letter)
		}
	}
	return letters
}

// Variable is a scalar or an array. Only the [Vars] that holds it changes it. A nil one is unset.
type Variable struct {
	Attrs Attrs
	IsSet bool // else it has only been declared

	value string
	list  []element // by ascending index
	table map[string]entry
	added int // how many keys the table has ever had
	bytes int

	level    int       // of its scope; 0 is global
	shadowed *Variable // the variable of that name in an outer scope
	owner    *owner
}

type element struct {
	index int64
	value string
}

type entry struct {
	value string
	order int
}

// What a variable and an element count for, besides their text.
const (
	variableBytes = 128
	elementBytes  = 32
)

// Scalar returns a variable that is set to value.
func Scalar(value string, attrs Attrs) *Variable {
	return &Variable{Attrs: attrs, IsSet: true, value: value, bytes: len(value)}
}

// List returns an indexed array of values.
func List(values ...string) *Variable {
	v := &Variable{Attrs: Indexed, IsSet: true}
	for i, value := range values {
		v.put(key{index: int64(i)}, value)
	}
	return v
}

// Is reports whether v exists and has any of the attributes.
func (v *Variable) Is(attrs Attrs) bool { return v != nil && v.Attrs.Has(attrs) }

// key selects an element: by text in an associative array, else by index. A scalar is element 0.
type key struct {
	index int64
	text  string
}

var firstKey = key{text: "0"}

// Value returns a scalar's value, or an array's element 0.
func (v *Variable) Value() (value string, set bool) { return v.get(firstKey) }

func (v *Variable) find(index int64) (at int, found bool) {
	if index < int64(len(v.list)) && v.list[index].index == index {
		return int(index), true
	}
	return slices.BinarySearchFunc(v.list, index, func(e element, index int64) int { return cmp.Compare(e.index, index) })
}

func (v *Variable) get(k key) (value string, set bool) {
	switch {
	case v == nil:
		return "", false
	case v.Is(Associative):
		e, set := v.table[k.text]
		return e.value, set
	case v.Is(Indexed):
		if at, found := v.find(k.index); found {
			return v.list[at].value, true
		}
		return "", false
	case k.index != 0:
		return "", false
	}
	return v.value, v.IsSet
}

func (v *Variable) put(k key, value string) {
	v.IsSet = true
	switch {
	case v.Is(Associative):
		old, found := v.table[k.text]
		if !found {
			v.added++
			old.order = v.added
			v.bytes += elementBytes + len(k.text)
		}
		if v.table == nil {
			v.table = map[string]entry{}
		}
		v.table[k.text] = entry{value, old.order}
		v.bytes += len(value) - len(old.value)
	case v.Is(Indexed):
		at, found := v.find(k.index)
		if !found {
			v.list = slices.Insert(v.list, at, element{index: k.index})
			v.bytes += elementBytes
		}
		v.bytes += len(value) - len(v.list[at].value)
		v.list[at].value = value
	default:
		v.value, v.bytes = value, len(value)
	}
}

func (v *Variable) remove(k key) {
	value, set := v.get(k)
	if !set {
		return
	}
	v.bytes -= elementBytes + len(value)
	if v.Is(Associative) {
		v.bytes -= len(k.text)
		delete(v.table, k.text)
	} else {
		at, _ := v.find(k.index)
		v.list = slices.Delete(v.list, at, at+1)
	}
}

func (v *Variable) clear() {
	v.value, v.bytes = "", 0
	v.list, v.table = nil, nil
}

// becomeArray makes a scalar element 0 of an array of that kind.
func (v *Variable) becomeArray(kind Attrs) {
	if v.Is(Array) {
		return
	}
	value, set := v.Value()
	v.clear()
	v.Attrs |= kind
	if set {
		v.put(firstKey, value)
	}
}

// end returns the index after the last element.
func (v *Variable) end() int64 {
	if v != nil && len(v.list) > 0 {
		return v.list[len(v.list)-1].index + 1
	}
	return int64(v.length())
}

func (v *Variable) length() int {
	switch {
	case v == nil || !v.IsSet:
		return 0
	case v.Is(Array):
		return len(v.list) + len(v.table)
	}
	return 1
}

// Keys returns the subscripts, in bash's order.
func (v *Variable) Keys() []string {
	if v.Is(Associative) {
		return v.hashOrder()
	}
	keys := slices.Repeat([]string{"0"}, v.length())
	for i := 0; v != nil && i < len(v.list); i++ {
		keys[i] = strconv.FormatInt(v.list[i].index, 10)
	}
	return keys
}

// Values returns the elements, in the order of [Variable.Keys].
func (v *Variable) Values() []string {
	values := make([]string, 0, v.length())
	switch {
	case v.Is(Associative):
		for _, key := range v.hashOrder() {
			values = append(values, v.table[key].value)
		}
	case v.Is(Indexed):
		for _, e := range v.list {
			values = append(values, e.value)
		}
	case v.length() > 0:
		values = append(values, v.value)
	}
	return values
}

// hashOrder lists the keys as bash's hash table holds them: by the bucket that their FNV-1 hash picks, and in a
// bucket the newest first.
func (v *Variable) hashOrder() []string {
	const fnvOffset, fnvPrime = 2166136261, 16777619
	buckets := uint32(1024)
	for len(v.table) > 2*int(buckets) {
		buckets *= 4
	}
	type ranked struct {
		key           string
		bucket, order int
	}
	all := make([]ranked, 0, len(v.table))
	for key, e := range v.table {
		hash := uint32(fnvOffset)
		for i := range len(key) {
			hash = hash*fnvPrime ^ uint32(int8(key[i])) // bash's char is signed
		}
		all = append(all, ranked{key, int(hash % buckets), e.order})
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(a.bucket-b.bucket, b.order-a.order) })
	keys := make([]string, len(all))
	for i, r := range all {
		keys[i] = r.key
	}
	return keys
}

func (v *Variable) copy(to *owner) *Variable {
	c := *v
	c.owner = to
	c.list, c.table = slices.Clone(v.list), maps.Clone(v.table)
	return &c
}

// Declaration is the line that declare -p prints.
func (v *Variable) Declaration(name string) string {
	line := "declare -" + cmp.Or(v.Attrs.String(), "-") + " " + name
	if !v.IsSet {
		return line
	}
	return line + "=" + v.Quoted(format.Double)
}

// Quoted writes an array as ([key]="value" ...), and a scalar with quote.
func (v *Variable) Quoted(quote func(string) string) string {
	if !v.Is(Array) {
		return quote(v.value)
	}
	items := v.Values()
	for i, key := range v.Keys() {
		items[i] = "[" + quoteKey(key) + "]=" + format.Double(items[i])
	}
	if len(v.table) > 0 {
		items = append(items, "")
	}
	return "(" + strings.Join(items, " ") + ")"
}

func quoteKey(key string) string {
	if key == "@" {
		return format.Double(key)
	}
	return format.IfNeeded(key, format.Double)
}
