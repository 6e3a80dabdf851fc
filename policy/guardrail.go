package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"wardgate/policy/catalogue"
	"wardgate/policy/paths"
)

const hintHazard = "name only the files that you mean; no approval lifts a guardrail"

// CodeSafety is the guardrail that follows any approval. Its error is a [*Refusal].
func CodeSafety(d *Decision) error {
	if d.Veto == nil {
		return nil
	}
	return d.Veto
}

// hazard says how a segment would wreck the machine or the whole workspace, or returns "".
func (s *pathContext) hazard(seg *segment, calls []call) string {
	for _, o := range seg.opens {
		if o.write && isDevice(seg.dir, o.target.Text) {
			return writesDevice
		}
	}
	for i := range calls {
		if why := cmp.Or(s.sweeps(&calls[i]), wrecksMachine(&calls[i])); why != "" {
			return why
		}
	}
	return ""
}

const writesDevice = "it writes to a device"

// sweeps finds a recursive removal or change of a whole root, home or system folder.
func (s *pathContext) sweeps(c *call) string {
	var targets []catalogue.Arg
	whole := s.precious
	switch c.base {
	case "rm":
		if hasFlag(c.args, "rR", "--recursive") {
			targets = c.args
		}
	case "chmod", "chown", "chgrp":
		whole = systemPath
		if hasFlag(c.args, "R", "--recursive") {
			targets = c.args
		}
	case "find":
		targets = removedByFind(c.args)
	}
	// A relative path without ".." can name such a folder only if the current directory is one.
	nearby := len(targets) > 0 && c.dir.path != "" && whole(c.dir.path)
	for _, target := range targets {
		name := text(target)
		if target.Whole {
			name = path.Dir(name)
		}
		if name == "" || isFlag(name) || target.Unchecked() || !nearby && !path.IsAbs(name) && !climbs(name) {
			continue
		}
		name = c.dir.enter(catalogue.Arg{Text: name}).path
		if name != "" && whole(name) {
			return "it acts on all of " + quote(strings.Replace(name, sampleHome, "~", 1))
		}
	}
	return ""
}

func hasFlag(args []catalogue.Arg, letters, long string) bool {
	for _, arg := range args {
		if arg.Text == "--" {
			break
		}
		if abbreviates(arg.Text, long) || inBundle(arg.Text, letters) {
			return true
		}
	}
	return false
}

// removedByFind returns the starting points of a find that removes every file below them.
func removedByFind(args []catalogue.Arg) (points []catalogue.Arg) {
	for i := 0; i < len(args); i++ {
		word, next := args[i].Text, ""
		if i+1 < len(args) {
			next = args[i+1].Text
		}
		switch {
		case word == "-delete", strings.HasPrefix(word, "-exec") && path.Base(next) == "rm":
			if len(points) == 0 {
				return []catalogue.Arg{{Text: "."}}
			}
			return points
		case word == "-mindepth", word == "-type" && next == "f":
			i++
		case !isFlag(word):
			points = append(points, args[i])
		case !isOneOf("-H -L -P -depth -xdev -mount -print")(word):
			return nil // a test narrows it
		}
	}
	return nil
}

// precious reports whether a path is, or holds, a root, a home or a system folder.
func (s *pathContext) precious(name string) bool {
	holds := func(folder string) bool { return paths.Within(folder, name) }
	return systemPath(name) || path.Dir(name) == "/home" || holds(s.Home) || holds(s.Workspace) || holds(s.alias) ||
		slices.ContainsFunc(s.Roots, holds)
}

func systemPath(name string) bool {
	switch name {
	case "/", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib64", "/opt", "/proc",
		"/root", "/sbin", "/srv", "/sys", "/usr", "/var":
		return true
	}
	return false
}

// wrecksMachine finds what formats, overwrites a device, or stops the machine.
func wrecksMachine(c *call) string {
	if c.name != c.base && !path.IsAbs(c.name) && c.base == "format" {
		return "" // a project's own script
	}
	anyArg := func(test func(string) bool) bool {
		return slices.ContainsFunc(c.args, func(arg catalogue.Arg) bool { return test(arg.Text) })
	}
	isOutputDevice := func(arg string) bool {
		file, ok := strings.CutPrefix(arg, "of=")
		return ok && isDevice(c.dir, file)
	}
	isDeviceOperand := func(arg string) bool { return !isFlag(arg) && isDevice(c.dir, arg) }
	switch name, _, _ := strings.Cut(c.base, "."); {
	case name == "mkfs",
		isOneOf("mke2fs mkswap mkdosfs mkntfs format wipefs blkdiscard fdisk sfdisk sgdisk parted")(c.base):
		return "it formats or partitions a disk"
	case isOneOf("shutdown reboot halt poweroff telinit kexec")(c.base),
		c.base == "init" && anyArg(isOneOf("0 6")),
		c.base == "systemctl" && anyArg(isOneOf("reboot poweroff halt kexec suspend hibernate rescue emergency")):
		return "it stops the machine"
	case c.base == "kill" && len(c.args) > 1 && c.args[len(c.args)-1].Text == "-1":
		return "it signals every process"
	case c.base == "dd" && anyArg(isOutputDevice),
		(c.base == "tee" || c.base == "shred") && anyArg(isDeviceOperand),
		c.base == "cp" && len(c.args) > 1 && isDevice(c.dir, c.args[len(c.args)-1].Text):
		return writesDevice
	}
	return ""
}

func isOneOf(list string) func(string) bool {
	return func(word string) bool {
		for candidate := range strings.SplitSeq(list, " ") {
			if candidate == word {
				return true
			}
		}
		return false
	}
}

// isDevice reports whether a file is a device that a write could harm.
func isDevice(dir location, file string) bool {
	if !strings.Contains(file, "dev") && !strings.HasPrefix(dir.path, "/dev") {
		return false
	}
	name, found := strings.CutPrefix(dir.enter(catalogue.Arg{Text: file}).path, "/dev/")
	name, _, _ = strings.Cut(name, "/")
	return found && !isOneOf("null zero full stdin stdout stderr fd tty pts shm random urandom")(name)
}
