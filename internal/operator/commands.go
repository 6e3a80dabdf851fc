package operator

// commands is the grammar of the command line, in the order of the help text.
type commands struct {
	Program program `embed:""`

	Completion completionCmd `cmd:"" help:"Print the completion script for a shell."`
	Complete   completeCmd   `cmd:"" name:"__complete" hidden:"" passthrough:""`
	Help       helpCmd       `cmd:"" help:"Describe a command."`
}
