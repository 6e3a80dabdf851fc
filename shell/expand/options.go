package expand

// Options is a set of the options of set and shopt.
type Options uint32

// The options that are acted on. Those before ErrExit change an expansion or an assignment.
const (
	AllExport Options = 1 << iota
	NoGlob
	NoUnset
	DotGlob
	ExtGlob
	FailGlob
	GlobStar
	NoCaseGlob
	NoCaseMatch
	NullGlob
	PatsubReplacement

	ErrExit
	ErrTrace
	FuncTrace
	NoClobber
	NoExec
	Physical
	PipeFail
	XTrace
	ExpandAliases
	InheritErrExit
	LastPipe
	XpgEcho
)

// Has reports whether any of the given options is on.
func (o Options) Has(options Options) bool { return o&options != 0 }

// Turn sets options on or off.
func (o *Options) Turn(options Options, on bool) {
	*o &^= options
	if on {
		*o |= options
	}
}
