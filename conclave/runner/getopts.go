package runner

import (
	"strconv"
	"strings"
)

func (s *interpreter) getopts(args []string) (int, error) {
	if len(args) < 2 {
		return 0, usageError("usage: getopts optstring name [arg ...]")
	}
	spec, silent := strings.CutPrefix(args[0], ":")
	words := args[2:]
	if len(words) == 0 {
		words = s.Args
	}
	value, _ := s.Lookup("OPTIND")
	index, _ := strconv.Atoi(value) // anything else starts over
	scan := optionScan{words: words, index: max(index, 1), offset: s.optionOffset}
	letter, argument, problem := scan.next(spec)
	found, hasArgument := letter, strings.Contains(spec, letter+":") && problem == "" && letter != ""
	if letter == "" || problem != "" {
		found = "?"
	}
	if quiet, _ := s.Lookup("OPTERR"); problem != "" && !silent && quiet != "0" {
		_ = s.write(2, s.scriptName+": "+problem+" -- "+letter+"\n") // a failure to write stderr cannot be reported
	} else if problem != "" && silent {
		argument, hasArgument = letter, true
		if problem == lacksArgument {
			found = ":"
		}
	}
	err := s.Set("OPTIND", strconv.Itoa(scan.index))
	s.optionOffset = scan.offset
	if !hasArgument {
		s.Unset("OPTARG")
	} else if err == nil {
		err = s.Set("OPTARG", argument)
	}
	if err == nil {
		err = s.assignTo(args[1], found)
	}
	return truth(letter != ""), err
}

// optionScan is where getopts stands: at a word, counted from 1, and at an offset in it or at 0.
type optionScan struct {
	words         []string
	index, offset int
}

const lacksArgument = "option requires an argument"

// next returns no letter at the end of the options.
func (o *optionScan) next(spec string) (letter, argument, problem string) {
	if o.index > len(o.words) {
		o.index, o.offset = len(o.words)+1, 0
		return "", "", ""
	}
	word := o.words[o.index-1]
	if word == "--" {
		o.index++
	}
	if word == "--" || len(word) < 2 || word[0] != '-' {
		return "", "", ""
	} else if o.offset == 0 || o.offset >= len(word) {
		o.offset = 1
	}
	letter, argument = word[o.offset:o.offset+1], word[o.offset+1:]
	takes := strings.Contains(spec, letter+":")
	o.offset++
	if takes || argument == "" {
		o.index, o.offset = o.index+1, 0
	}
	switch {
	case letter == ":" || !strings.Contains(spec, letter):
		return letter, "", "illegal option"
	case !takes || argument != "":
		return letter, argument, ""
	case o.index > len(o.words):
		return letter, "", lacksArgument
	}
	o.index++
	return letter, o.words[o.index-2], ""
}
