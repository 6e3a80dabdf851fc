# The agent's config. wardgate-cli reads it from {{.CLIConfig}}.
server: {{yaml .URL}}
key: {{.AgentKey}}
