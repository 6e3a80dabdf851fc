package expand

import (
	"maps"
	"slices"
	"sync/atomic"

	"wardgate/shell"
)

// Limits on memory: variables, arguments, functions and the text of running commands.
const (
	MaxShellBytes = 32 << 20
	MaxLineBytes  = 128 << 20 // over a shell and all its subshells
)

// Vars are the variables of one shell.
//
// A name leads to its innermost variable, which links to those that it hides. After [Vars.Fork] both sides share
// their variables, and each copies one before it changes it.
type Vars struct {
	byName map[string]*Variable
	scopes []scope // level 1 and up
	owner  *owner

	bytes, charged int
	total          *atomic.Int64 // what all the shells of the line have charged
}

// An owner marks the variables that a Vars may change in place. It has a size, so that each has its own address.
type owner struct{ _ byte }

// scope is a function's call, or a command that has NAME=value before it.
type scope struct {
	names    []string
	function bool
}

// NewVars returns a set that starts with the given variables, which it shares. total is the line's count of memory.
func NewVars(initial map[string]*Variable, total *atomic.Int64) Vars {
	return Vars{byName: initial, owner: new(owner), total: total}
}

// Fork returns a copy whose memory counts in total. The caller calls [Vars.Hold] on it, and later [Vars.Release].
func (vs *Vars) Fork(total *atomic.Int64) Vars {
	if vs.owner != nil {
		vs.owner = new(owner)
	}
	fork := NewVars(maps.Clone(vs.byName), total)
	fork.bytes = vs.bytes
	for _, s := range vs.scopes {
		fork.scopes = append(fork.scopes, scope{slices.Clip(s.names), s.function})
	}
	return fork
}

// Frozen returns a copy of the global variables that may only be forked, by any number of goroutines.
func (vs *Vars) Frozen() Vars {
	frozen := vs.Fork(new(atomic.Int64))
	for len(frozen.scopes) > 0 {
		frozen.Leave()
	}
	frozen.owner = nil
	return frozen
}

// Size returns about how many bytes the shell holds.
func (vs *Vars) Size() int { return vs.bytes }

// Hold counts memory that the shell keeps, or with a negative number gives it back.
func (vs *Vars) Hold(bytes int) error {
	const granule = 16 << 10 // spares most calls the shared counter
	vs.bytes += bytes
	if change := vs.bytes - vs.charged; change > granule || change < -granule {
		vs.charged = vs.bytes
		if vs.total.Add(int64(change)) > MaxLineBytes && change > 0 {
			return &shell.LimitError{What: "bytes in the variables of all subshells", Max: MaxLineBytes}
		}
	}
	if vs.bytes > MaxShellBytes && bytes > 0 {
		return &shell.LimitError{What: "bytes in variables", Max: MaxShellBytes}
	}
	return nil
}

// Drop gives back memory that [Vars.Hold] has counted.
func (vs *Vars) Drop(bytes int) { _ = vs.Hold(-bytes) } // only growth fails

// Release gives back all of the shell's memory.
func (vs *Vars) Release() {
	vs.total.Add(int64(-vs.charged))
	vs.charged = 0
}

// Raw returns the variable of that name, without following a nameref or asking for a dynamic value.
func (vs *Vars) Raw(name string) *Variable { return vs.byName[name] }

// Names returns the names of the visible variables, sorted.
func (vs *Vars) Names() []string { return slices.Sorted(maps.Keys(vs.byName)) }

// Enter opens a scope, for a function or for the variables before a command.
func (vs *Vars) Enter(function bool) { vs.scopes = append(vs.scopes, scope{function: function}) }

// Leave closes the innermost scope.
func (vs *Vars) Leave() {
	level := len(vs.scopes)
	for _, name := range vs.scopes[level-1].names {
		if v := vs.byName[name]; v != nil && v.level == level {
			vs.drop(name)
		}
	}
	vs.scopes = vs.scopes[:level-1]
}

// drop removes the innermost variable of a name.
func (vs *Vars) drop(name string) {
	v := vs.byName[name]
	vs.Drop(variableBytes + len(name) + v.bytes)
	if v.shadowed == nil {
		delete(vs.byName, name)
	} else {
		vs.byName[name] = v.shadowed
	}
}

// Level says which variable of a name is meant: that of a scope, by its depth, or one of these.
type Level int

// The levels that need no scope.
const (
	Visible Level = -1 // the innermost, or else a new global one
	Global  Level = 0
)

// Innermost is the level of the last scope that was entered.
func (vs *Vars) Innermost() Level { return Level(len(vs.scopes)) }

// Local is the level of the running function, or Global.
func (vs *Vars) Local() Level {
	level := len(vs.scopes)
	for level > 0 && !vs.scopes[level-1].function {
		level--
	}
	return Level(level)
}

// At returns the variable of a name at a level, or nil.
func (vs *Vars) At(name string, level Level) *Variable {
	v := vs.byName[name]
	for v != nil && level != Visible && v.level != int(level) {
		v = v.shadowed
	}
	return v
}

// change calls edit with a variable that it may change, which is made if need be.
func (vs *Vars) change(name string, level Level, edit func(*Variable)) error {
	top := vs.byName[name]
	if level == Visible {
		level = Global
		if top != nil {
			level = Level(top.level)
		}
	}
	head, grown := top, 0
	link := &head
	for *link != nil && (*link).level >= int(level) {
		if (*link).owner != vs.owner {
			*link = (*link).copy(vs.owner)
		}
		if (*link).level == int(level) {
			break
		}
		link = &(*link).shadowed
	}
	if *link == nil || (*link).level != int(level) {
		*link = &Variable{level: int(level), shadowed: *link, owner: vs.owner}
		if (*link).shadowed.Is(Exported) {
			(*link).Attrs = Exported
		}
		if level != Global {
			vs.scopes[level-1].names = append(vs.scopes[level-1].names, name)
		}
		grown = variableBytes + len(name)
	}
	v := *link
	if head != top {
		vs.byName[name] = head
	}
	grown -= v.bytes
	edit(v)
	return vs.Hold(grown + v.bytes)
}

// Put gives a name the value and attributes of another variable, whatever it had.
func (vs *Vars) Put(name string, level Level, from *Variable) error {
	return vs.change(name, level, func(v *Variable) {
		replacement := from.copy(v.owner)
		replacement.level, replacement.shadowed = v.level, v.shadowed
		*v = *replacement
	})
}

// Declare makes a variable if there is none, and changes its attributes.
func (vs *Vars) Declare(name string, level Level, on, off Attrs) error {
	return vs.change(name, level, func(v *Variable) {
		if on.Has(Array) {
			v.becomeArray(on & Array)
		}
		if on.Has(Lower | Upper) {
			v.Attrs &^= Lower | Upper
		}
		v.Attrs = (v.Attrs | on&^Array) &^ off
	})
}

// Unset removes a variable. A local one of the running function stays local.
func (vs *Vars) Unset(name string) {
	switch v := vs.byName[name]; {
	case v == nil:
	case v.level > 0 && Level(v.level) == vs.Local():
		_ = vs.Put(name, Visible, &Variable{}) // it shrinks
	default:
		vs.drop(name)
	}
}

// exported returns the variable of a chain that a program gets, or nil. A local one that is not exported, or has no
// value, does not hide it.
func exported(v *Variable) *Variable {
	for v != nil && (!v.IsSet || !v.Is(Exported)) {
		v = v.shadowed
	}
	if v.Is(Array) {
		return nil
	}
	return v
}

// Exports reports whether a program gets a variable of that name.
func (vs *Vars) Exports(name string) bool { return exported(vs.byName[name]) != nil }

// Environment yields the variables that a program gets.
func (vs *Vars) Environment(yield func(name, value string) bool) {
	for name, v := range vs.byName {
		if v = exported(v); v != nil && !yield(name, v.value) {
			return
		}
	}
}
