# The agent's config. wardgate-cli reads it from /etc/wardgate-cli/config.yaml.
server: {{yaml .URL}}
key: {{.AgentKey}}
