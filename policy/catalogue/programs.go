package catalogue

import (
	"slices"
	"strings"
)

const (
	digits = "0123456789"
	about  = " help version"
)

// coreutils are the GNU programs that can be used without side effects.
var coreutils = []entry{
	{names: "echo printf test [ true false expr", look: func(*Use, []Arg) {}}, // every argument is text
	{names: "cat", inert: true, reads: "AbeEnstTuv show-all number-nonblank show-ends number squeeze-blank show-tabs " +
		"show-nonprinting" + about},
	{names: "head", inert: true, reads: digits + "c:n:qvz bytes= lines= quiet silent verbose zero-terminated" + about},
	{names: "tail", inert: true, reads: digits + "c:fFn:qs:vz bytes= follow lines= pid= quiet silent retry " +
		"sleep-interval= verbose zero-terminated" + about},
	{names: "wc", inert: true, reads: "cmlLw bytes chars lines files0-from= max-line-length words" + about},
	{names: "ls dir vdir", inert: true, reads: "aAbBcCdDfFgGhHiI:klLmnNopqQrRsStT:uUvw:xXZ1 all almost-all author " +
		"escape block-size= ignore-backups color directory classify file-type format= full-time " +
		"group-directories-first no-group human-readable si dereference-command-line hide= hyperlink " +
		"indicator-style= inode ignore= kibibytes dereference numeric-uid-gid literal hide-control-chars " +
		"show-control-chars quote-name quoting-style= reverse recursive size sort= time= time-style= tabsize= width= " +
		"context zero" + about},
	{names: "nl", inert: true, reads: "b:d:f:h:i:l:n:ps:v:w: body-numbering= line-increment= number-format= " +
		"no-renumber number-separator= starting-line-number= number-width=" + about},
	{names: "tac", inert: true, reads: "brs: before regex separator=" + about},
	{names: "cut", inert: true, reads: "b:c:d:f:nsz bytes= characters= delimiter= fields= complement only-delimited " +
		"output-delimiter= zero-terminated" + about},
	{names: "tr", inert: true, ordered: true, reads: "cCdst complement delete squeeze-repeats truncate-set1" + about},
	{names: "paste", inert: true, reads: "d:sz delimiters= serial zero-terminated" + about},
	{names: "comm", inert: true,
		reads: "123z check-order nocheck-order output-delimiter= total zero-terminated" + about},
	{names: "join", inert: true,
		reads: "a:e:ij:o:t:v:1:2:z ignore-case check-order nocheck-order header zero-terminated" + about},
	{names: "fold", inert: true, reads: "bsw: bytes spaces width=" + about},
	{names: "fmt", inert: true,
		reads: "cp:stuw:g: crown-margin prefix= split-only tagged-paragraph uniform-spacing width= goal=" + about},
	{names: "expand", inert: true, reads: "it: initial tabs=" + about},
	{names: "unexpand", inert: true, reads: "at: all first-only tabs=" + about},
	{names: "od", inert: true, reads: "A:j:N:S:t:vw::abcdfhilosx address-radix= endian= skip-bytes= read-bytes= " +
		"strings format= output-duplicates width" + about},
	{names: "base64 base32", inert: true, reads: "diw: decode ignore-garbage wrap=" + about},
	{names: "md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum", inert: true,
		reads: "bctzw binary check tag text zero ignore-missing quiet status strict warn" + about},
	{names: "cksum", inert: true, reads: about},
	{names: "md5", reads: "qr"},
	{names: "stat", inert: true, reads: "Lfc:t dereference file-system format= printf= terse" + about},
	{names: "du", inert: true, reads: "0aB:bcDd:HhkLlmPSst:X:x null all apparent-size block-size= bytes total " +
		"max-depth= human-readable inodes dereference count-links no-dereference separate-dirs si summarize " +
		"threshold= time exclude-from= exclude= one-file-system" + about},
	{names: "df", reads: "aB:hHiklmPt:Tx: all block-size= human-readable si inodes local output portability total " +
		"type= print-type exclude-type=" + about},
	{names: "realpath", inert: true, reads: "emLPqsz canonicalize-existing canonicalize-missing logical physical " +
		"quiet relative-to= relative-base= strip no-symlinks zero" + about},
	{names: "readlink", inert: true, reads: "femnqsvz canonicalize canonicalize-existing canonicalize-missing " +
		"no-newline quiet silent verbose zero" + about},
	{names: "basename", inert: true, ordered: true, reads: "as:z multiple suffix= zero" + about},
	{names: "dirname", inert: true, reads: "z zero" + about},
	{names: "seq", inert: true, ordered: true, reads: digits + "f:s:w format= separator= equal-width" + about},
	{names: "numfmt", inert: true, reads: "d:z delimiter= field= format= from= from-unit= grouping header padding= " +
		"round= suffix= to= to-unit=" + about},
	{names: "id", inert: true, reads: "aZgGnruz context group groups name real user zero" + about},
	{names: "uname", inert: true, reads: "asnrvmpio all kernel-name nodename kernel-release kernel-version machine " +
		"processor operating-system" + about},
	{names: "nproc", inert: true, reads: " all ignore=" + about},
	{names: "pwd", inert: true, reads: "LP logical physical" + about},
	{names: "printenv", inert: true, ordered: true, reads: "0 null" + about},
	{names: "whoami groups arch logname tty sleep yes factor tsort", inert: true, reads: about},
	{names: "sort", starts: "--compress-program", writes: "o:T: output= temporary-directory=",
		reads: "bdfgiMhnRrVcCk:msS:t:uz ignore-leading-blanks dictionary-order ignore-case general-numeric-sort " +
			"ignore-nonprinting month-sort human-numeric-sort numeric-sort random-sort reverse sort= version-sort " +
			"check debug key= merge stable buffer-size= field-separator= parallel= unique zero-terminated" + about},
	{names: "shuf", writes: "o: output=",
		reads: "ei:n:rz echo input-range= head-count= repeat zero-terminated" + about},
	{names: "uniq", operands: 1, reads: "cdDf:is:uzw: count repeated all-repeated skip-fields= group ignore-case " +
		"skip-chars= unique zero-terminated check-chars=" + about},
	{names: "date", check: checkDate, writes: "s: set=",
		reads: "d:f:I::Rr:u date= debug file= iso-8601 rfc-email rfc-3339= reference= utc universal" + about},
	{names: "tee", operands: none, check: checkTee, plain: true, reads: "aip append ignore-interrupts" + about},
}

// textTools search, compare and transform text.
var textTools = []entry{
	{names: "grep egrep fgrep", inert: true, reads: digits + "EFGPe:f:iwxzsvVm:bnHhoqaId:D:rRLlcTZB:A:C:U " +
		"extended-regexp fixed-strings basic-regexp perl-regexp regexp= file= ignore-case no-ignore-case word-regexp " +
		"line-regexp null-data no-messages invert-match max-count= byte-offset line-number line-buffered " +
		"with-filename no-filename label= only-matching quiet silent binary-files= text directories= devices= " +
		"recursive dereference-recursive include= exclude= exclude-from= exclude-dir= files-without-match " +
		"files-with-matches count initial-tab null before-context= after-context= context= group-separator= " +
		"no-group-separator color colour binary" + about},
	{names: "rg", starts: "--pre --hostname-bin", check: checkRipgrep,
		reads: "A:B:bsC:cd:E:f:lFLg:hivnxM:m:UIN0oPpqe:r:Saj:t:T:uVHw. " +
			"after-context= before-context= binary byte-offset case-sensitive color= colors= column context= " +
			"context-separator= count count-matches crlf debug encoding= engine= field-context-separator= " +
			"field-match-separator= file= files files-with-matches files-without-match fixed-strings follow glob= " +
			"glob-case-insensitive heading hidden iglob= ignore-case ignore-file= include-zero invert-match json " +
			"line-buffered line-number line-regexp max-columns= max-columns-preview max-count= max-depth= max-filesize= " +
			"multiline multiline-dotall no-config no-filename no-heading no-ignore no-ignore-dot no-ignore-exclude " +
			"no-ignore-files no-ignore-global no-ignore-parent no-ignore-vcs no-line-number no-messages no-require-git " +
			"no-unicode null null-data one-file-system only-matching passthru path-separator= pcre2 pre-glob= pretty " +
			"quiet regexp= replace= smart-case sort= sortr= stats text threads= trim type= type-add= type-clear= " +
			"type-list type-not= unrestricted vimgrep with-filename word-regexp" + about},
	{names: "find", look: lookFind},
	{names: "fd fdfind", starts: "-x -X --exec --exec-batch", reads: "HIusigFaLp0d:E:t:e:S:c:j:1q hidden no-ignore " +
		"no-ignore-vcs unrestricted case-sensitive ignore-case glob regex fixed-strings absolute-path follow " +
		"full-path print0 max-depth= min-depth= exclude= type= extension= size= changed-within= changed-before= " +
		"color= max-results=" + about},
	{names: "sed", check: checkSed, writes: "i:: in-place",
		reads: "ne:l:Ersuz quiet silent debug expression= follow-symlinks line-length= posix regexp-extended " +
			"separate sandbox unbuffered null-data" + about},
	{names: "awk gawk mawk nawk", check: checkAwk, ordered: true, reads: "F:v: version"},
	{names: "jq", inert: true, reads: "acCeMnjrRsSfhV arg argjson args jsonargs slurpfile rawfile null-input " +
		"raw-input slurp compact-output raw-output raw-output0 join-output ascii-output sort-keys color-output " +
		"monochrome-output tab indent= exit-status from-file seq stream unbuffered" + about},
	{names: "diff", reads: digits + "qscC:uU:enyW:pF:tTrNx:X:S:iEZbwBI:aD:d normal brief report-identical-files " +
		"context unified side-by-side width= left-column suppress-common-lines show-c-function show-function-line= " +
		"label= expand-tabs recursive no-dereference new-file exclude= exclude-from= from-file= to-file= ignore-case " +
		"ignore-tab-expansion ignore-trailing-space ignore-space-change ignore-all-space ignore-blank-lines " +
		"ignore-matching-lines= text strip-trailing-cr minimal color" + about},
	{names: "cmp", inert: true, reads: "bi:ln:sv print-bytes ignore-initial= verbose bytes= quiet silent" + about},
	{names: "rev", inert: true, reads: about},
	{names: "column", inert: true, reads: "c:no:s:tx table separator= output-separator=" + about},
	{names: "strings", inert: true, reads: digits + "afn:t:e: all print-file-name bytes= radix= encoding=" + about},
	{names: "hexdump hd", inert: true, reads: "bcCde:n:os:vx canonical length= skip=" + about},
	{names: "xxd", operands: 1, oneDash: true, ordered: true, reads: " a b e i p ps r u c= g= l= s="},
	{names: "zcat", reads: "fq force quiet" + about},
	{names: "file",
		reads: "bhiLkN0 brief mime mime-type mime-encoding extension keep-going dereference no-dereference" + about},
	{names: "tree", noGetopt: true, check: checkTree,
		reads: "adfFhiJlpstrugxCDnL:I:P: dirsfirst noreport prune gitignore du charset= filelimit=" + about},
}

// systemTools report on the machine.
var systemTools = []entry{
	{names: "which", inert: true, reads: "a"},
	{names: "hostname", operands: none, reads: "fsiI fqdn short" + about},
	{names: "ps", inert: true, reads: "AaefFHjlLuwxo:p:C:U: sort= forest no-headers pid= ppid=" + about},
	{names: "pgrep", reads: "acfilnoxu:P: count full list-name list-full exact" + about},
	{names: "free", reads: "bghkmt human total" + about},
	{names: "uptime", reads: "ps pretty since" + about},
}

// writers always have side effects. They are listed for their risk, for the programs that they
// can start, and so that a grant need not pin their operands.
var writers = []entry{
	{names: "touch mkdir rmdir cp mv ln chmod chown chgrp mktemp", effect: Writes, plain: true},
	{names: "rm unlink shred truncate", effect: Destroys, plain: true},
	{names: "dd kill pkill killall", effect: Destroys},
	{names: "install", effect: Writes, plain: true, starts: "--strip-program", reads: " strip"},
	{names: "split", effect: Writes, plain: true, starts: "--filter"},
	{names: "zip", effect: Writes, check: checkZip, starts: "--unzip-command"},
	{names: "diff3 sdiff", effect: Writes, starts: "--diff-program"},
	{names: "man", effect: Runs, starts: "-P --pager"},
	{names: "rsync", effect: Runs, starts: "-e --rsh"},
	{names: "tar", effect: Writes, check: checkTar, reads: "f:C:T:X: file= directory= checkpoint",
		starts: "-I -F --use-compress-program --to-command --checkpoint-action --rsh-command --info-script " +
			"--new-volume-script"},
}

// toolchains build and run code. The go command needs its cache for nearly everything, and a
// read-only segment cannot write there.
var toolchains = []entry{
	{names: "go", oneDash: true, reads: " C=", chdir: "-C", subs: []entry{
		{names: "version", oneDash: true, reads: " m v json"},
		{names: "help"},
		{names: "env", oneDash: true, reads: " json changed"},
		{names: "build test run install vet list generate", effect: Runs, oneDash: true, reads: " C=", chdir: "-C",
			starts: "-exec -toolexec -vettool"},
	}},
	{names: "gofmt", oneDash: true, ordered: true, reads: " d e l s r=", writes: " w"},
	{names: "python python3 node npm ruby perl rustc cargo gcc cc clang make java", look: lookVersionOnly},
}

// checkDate finds the operand that sets the clock.
func checkDate(u *Use, p *parsed) {
	for _, operand := range p.operands {
		if !strings.HasPrefix(operand.Text, "+") {
			u.raise(Writes, "it sets the clock")
		}
	}
}

// checkRipgrep finds a flag after --engine, whose value is optional before ripgrep 14.
func checkRipgrep(u *Use, p *parsed) {
	if slices.ContainsFunc(p.flags, func(f flag) bool { return f.in("--engine") && mayBeFlag(f.value) }) {
		u.mayStartAnything()
	}
}

// checkTree refuses a value that is attached to a short flag. Tree reads it as more flags, so that
// "-Po x out" writes the file out. A number is no flag.
func checkTree(u *Use, p *parsed) {
	for _, f := range p.flags {
		if f.attached && f.dashes == "-" && (f.value.Kind != Known || strings.Trim(f.value.Text, digits) != "") {
			u.raise(Runs, "it reads the letters after "+f.String()+" as flags")
		}
	}
}

// checkTar finds -I and -F in the old style of options, which has no dash.
func checkTar(u *Use, p *parsed) {
	if len(p.args) > 0 && !strings.HasPrefix(p.args[0].Text, "-") && strings.ContainsAny(p.args[0].Text, "IF") {
		u.startShell()
	}
}

// checkZip finds -TT, whose value goes to a shell.
func checkZip(u *Use, p *parsed) {
	isTT := func(a Arg) bool { return strings.HasPrefix(a.Text, "-") && strings.Contains(a.Text, "TT") }
	if slices.ContainsFunc(p.args, isTT) {
		u.startShell()
	}
}

// checkTee drops the operands that are no files.
func checkTee(_ *Use, p *parsed) {
	p.operands = slices.DeleteFunc(slices.Clone(p.operands), func(a Arg) bool {
		return a.Kind == Known && has("/dev/null /dev/stdout /dev/stderr", a.Text)
	})
}

func lookVersionOnly(u *Use, args []Arg) {
	if len(args) != 1 || !args[0].is("--version") {
		*u = unlistedUse()
	}
}
