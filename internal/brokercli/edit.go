package brokercli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"wardgate/internal/broker/config"
	"wardgate/internal/brokercli/yamledit"
	"wardgate/internal/conffile"
)

// editor changes the config and its dotenv file, while no other editor does.
type editor struct {
	*program
	report     *config.Report
	text, vars string
	lock       *os.File
}

func (p *program) edit() (_ *editor, err error) {
	e := &editor{program: p}
	if e.lock, err = lockFolderOf(p.Config); err != nil {
		return nil, err
	}
	if err := e.read(); err != nil {
		e.lock.Close()
		return nil, err
	}
	return e, nil
}

func (e *editor) read() (err error) {
	if e.report, err = config.Inspect(e.Config, noVariables); err != nil {
		return err
	}
	text, err := conffile.ReadText(e.Config)
	if err != nil {
		return err
	}
	vars, err := conffile.ReadText(e.Env)
	if err == nil {
		_, err = conffile.ReadEnv(e.Env)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	e.text, e.vars = string(text), string(vars)
	return nil
}

// add puts entry, a list or map of one item, into a top-level block, and returns the new key that variable holds.
// The key is saved first, so that no config on disk ever names a variable that is not there.
func (e *editor) add(block string, entry any, variable string) (key string, err error) {
	if _, set := os.LookupEnv(variable); set || e.report.Uses(variable) ||
		yamledit.RemoveVariable(e.vars, variable) != e.vars {
		return "", fmt.Errorf("%s is already in use; remove it from %s and the environment, or choose another name",
			variable, e.Env)
	}
	text, err := yamledit.Add(e.text, block, entry)
	if err != nil {
		return "", fmt.Errorf("%s: %w", e.Config, err)
	}
	if _, err := config.InspectText(e.Config, []byte(text), noVariables); err != nil {
		return "", fmt.Errorf("nothing was changed, since the config would not load: %w", err)
	}
	if info, err := os.Stat(e.Env); err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0 {
		if err := os.Chmod(e.Env, 0o600); err != nil {
			return "", fmt.Errorf("nothing was changed, since every user could read the new key: %w", err)
		}
		e.say("every user could read " + e.Env + "; now only its owner can")
	}
	key = newKey()
	if err := replaceFile(e.Env, yamledit.AddVariable(e.vars, variable, key)); err != nil {
		return "", err
	}
	if err := replaceFile(e.Config, text); err != nil {
		return "", errors.Join(err, replaceFile(e.Env, e.vars))
	}
	return key, nil
}

// remove takes the item at index or key out of a top-level block, and then its variable out of the dotenv file.
func (e *editor) remove(block string, item any, variable string) error {
	text, err := yamledit.Remove(e.text, block, item)
	if err != nil {
		return fmt.Errorf("%s: %w", e.Config, err)
	}
	after, err := config.InspectText(e.Config, []byte(text), noVariables)
	if err != nil {
		return fmt.Errorf("nothing was changed, since the config would not load: %w", err)
	}
	if err := replaceFile(e.Config, text); err != nil {
		return err
	}
	if vars := yamledit.RemoveVariable(e.vars, variable); vars != e.vars && !after.Uses(variable) {
		return replaceFile(e.Env, vars)
	}
	return nil
}

// keyVariable names the variable for the key of an AGENT or CONCLAVE.
func keyVariable(kind, name string) string {
	name = strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
	return "WARDGATE_" + kind + "_" + name + "_KEY"
}

func keyLines(key, variable string) string {
	return fmt.Sprintf("Key:     %s\nEnv var: %s\n\n", key, variable)
}

// keySource says, for a listing, where a key comes from.
func keySource(variable string, paired bool) string {
	switch {
	case paired:
		return "(paired)"
	case variable == "":
		return "(JWT)"
	}
	return variable
}

const reloadHint = "A running broker takes this up on SIGHUP."
