package brokercli

// commands is the grammar of the command line, in the order of the help text.
type commands struct {
	Program program `embed:""`

	Serve   serveCmd   `cmd:"" default:"withargs" help:"Run the broker. This is the default."`
	Dev     devCmd     `cmd:"" help:"Run a broker and a conclave for one folder, with no config."`
	Init    initCmd    `cmd:"" help:"Write a safe config and keys for a broker, a conclave and an agent."`
	Check   checkCmd   `cmd:"" help:"Validate the config and run its examples."`
	Doctor  doctorCmd  `cmd:"" help:"Check the config, keys, store, TLS, handlers and conclaves, and say what to mend."`
	Health  healthCmd  `cmd:"" help:"Exit 0 if the running broker answers and reaches its store."`
	Explain explainCmd `cmd:"" help:"Show how the policy decides a command line, and run nothing."`
	Replay  replayCmd  `cmd:"" help:"Show which recorded actions another config would decide differently."`
	Suggest suggestCmd `cmd:"" help:"Draft narrow rules from what was approved again and again."`

	Approvals approvalsCmd `cmd:"" help:"Answer the requests that wait."`
	Grants    grantsCmd    `cmd:"" help:"Manage standing approvals."`
	Agent     agentCmd     `cmd:"" help:"Manage agents."`
	Conclave  conclaveCmd  `cmd:"" help:"Manage conclaves."`
	Pair      pairCmd      `cmd:"" help:"Let a new conclave or agent join with a one-time code."`
	Changes   changesCmd   `cmd:"" help:"List the latest changes to files, or show those of one action."`
	Undo      undoCmd      `cmd:"" help:"Take back what an action did to files."`
	Forward   forwardCmd   `cmd:"" help:"Open a port of an agent's job, such as a dev server, on this host's loopback."`
	Seal      sealCmd      `cmd:"" help:"Seal a credential, so that an agent can carry it and not read it."`

	Schema schemaCmd `cmd:"" help:"Print the JSON Schema of a config file."`

	Audit auditCmd `cmd:"" help:"Search, export, verify and prune the audit log."`
	Store storeCmd `cmd:"" help:"Move the broker's state to PostgreSQL."`

	Completion completionCmd `cmd:"" help:"Print the completion script for a shell."`
	Complete   completeCmd   `cmd:"" name:"__complete" hidden:"" passthrough:""`
	Help       helpCmd       `cmd:"" help:"Describe a command."`
}
