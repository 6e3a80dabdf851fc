# The conclave daemon's config. It holds a key, so keep it outside the workspace.
server: {{yaml .SocketURL}}
name: {{yaml .Conclave}}
key: {{.ConclaveKey}}
{{if .Workspace}}working_dir: {{yaml .Workspace}}{{else}}# working_dir: /srv/project{{end}}
