# A broker, a conclave and an agent. examples/README.md shows how to make the keys in .env.
# It needs Docker Engine 28 or later, for the isolated networks.
name: wardgate

x-confined: &confined
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

# No route out, and no address for the host, which an internal network would otherwise reach.
x-isolated: &isolated
  internal: true
  driver_opts:
    com.docker.network.bridge.gateway_mode_ipv4: isolated

# Docker answers for the services' names. It would pass any other name, and data in it, to this resolver.
x-no-resolver: &no-resolver [127.0.0.1]

services:
  wardgate:
    <<: *confined
    build: {context: ../.., target: broker}
    environment:
      WARDGATE_ADMIN_KEY: ${WARDGATE_ADMIN_KEY:?}
      AGENT_KEY: ${AGENT_KEY:?}
      CODE_KEY: ${CODE_KEY:?}
    volumes:
      - ./config.yaml:/etc/wardgate/config.yaml:ro
      - state:/var/lib/wardgate
    networks: [outside, agent, conclave]
    ports: ["127.0.0.1:8080:8080"] # the console
    stop_grace_period: 330s

  conclave:
    <<: *confined
    build: {context: ../.., target: conclave}
    environment:
      CODE_KEY: ${CODE_KEY:?}
    volumes:
      - ./conclave.yaml:/etc/wardgate-exec/config.yaml:ro
      - homes:/var/lib/wardgate-conclave
      - workspace:/workspace
    tmpfs: ["/tmp:exec,size=2g"]
    shm_size: 1g
    networks: [conclave] # every command that may write reaches what the container does
    dns: *no-resolver
    mem_limit: 4g
    pids_limit: 4096
    stop_grace_period: 45s
    depends_on:
      wardgate: {condition: service_healthy}

  agent:
    <<: *confined
    build: {context: ../.., target: agent}
    environment:
      AGENT_KEY: ${AGENT_KEY:?}
    volumes:
      - ./cli.yaml:/etc/wardgate-cli/config.yaml:ro
    tmpfs: [/tmp]
    networks: [agent]
    dns: *no-resolver
    depends_on:
      wardgate: {condition: service_healthy}

networks:
  outside: {}
  agent: *isolated
  conclave: *isolated

volumes:
  state: {}
  homes: {}
  workspace: {}
