package catalogue

import (
	"slices"
	"strings"
)

// The words of find's expression, without their dash. "=" marks those that take a value.
const (
	findReads = "H L P O1 O2 O3 a and o or not true false print print0 printf= ls prune quit empty readable writable " +
		"executable name= iname= path= ipath= wholename= iwholename= regex= iregex= regextype= lname= ilname= type= " +
		"xtype= fstype= size= perm= user= group= uid= gid= nouser nogroup links= inum= samefile= used= mtime= atime= " +
		"ctime= mmin= amin= cmin= newer= anewer= cnewer= newermt= newerat= newerct= daystart maxdepth= mindepth= " +
		"depth d follow mount xdev noleaf warn nowarn ignore_readdir_race help -help version -version"
	findWrites = "fprint= fprint0= fls= fprintf="
	findStarts = "exec execdir ok okdir"
)

// lookFind reads find's expression, which is no list of flags.
func lookFind(u *Use, args []Arg) {
	// A supplied word may be -exec, or the end of one.
	mayExec := func(a Arg) bool { return a.mayHideOption() || a.Kind == Supplied && strings.ContainsAny(a.Text, ";+{") }
	if slices.ContainsFunc(args, mayExec) {
		u.mayStartAnything()
	}
	unknown := ""
	for i := 0; i < len(args); i++ {
		word, isPrimary := strings.CutPrefix(args[i].Text, "-")
		takesValue, reads := find(findReads, word)
		switch {
		case !isPrimary:
		case reads && args[i].Kind == Known:
			if takesValue && unknown == "" {
				i++
			}
		case word == "delete":
			u.raise(Destroys, "-delete can lose data")
		case has(findWrites, word) && unknown == "":
			u.raise(Writes, "-"+word+" writes a file")
			i += 1 + strings.Count(word, "printf")
		case has(findStarts, word):
			u.Hidden = unknown
			i += findCommand(u, word, args[i+1:])
		default:
			unknown = "the flag " + flag{dashes: "-", name: word}.String() + " is not known to be read-only"
			u.raise(Runs, unknown)
		}
	}
}

// findCommand records the command after -exec or its like, and returns how many arguments it takes up.
func findCommand(u *Use, primary string, args []Arg) int {
	end, batch := 0, false
	for ; end < len(args) && !args[end].is(";"); end++ {
		batch = end > 0 && args[end].is("+") && strings.Contains(args[end-1].Text, "{}") &&
			strings.HasPrefix(primary, "exec")
		if batch {
			break
		}
	}
	if end == 0 {
		return 0
	}
	start := Start{Argv: replaced(args[:end], "{}", Found)}
	start.Argv[end-1].Many = start.Argv[end-1].Many || batch
	if strings.HasSuffix(primary, "dir") {
		start.Dirs = []Arg{{Kind: Found}}
	}
	u.startNamed(start)
	return end + 1
}

// startNamed records a command whose program must be written out.
func (u *Use) startNamed(start Start) {
	if start.Argv[0].Kind != Known {
		u.Hidden = "its name is not written out"
		return
	}
	u.Starts = append(u.Starts, start)
}
