# Three images: docker build --target broker|conclave|agent. docs/deployment.md says what each expects.
ARG GO_BASE=golang:1.26
ARG BROKER_BASE=scratch
ARG CONCLAVE_BASE=debian:stable-slim
ARG AGENT_BASE=debian:stable-slim

FROM ${GO_BASE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X wardgate/internal/version.release=${VERSION}" -o /out/ ./cmd/... \
    && mkdir -p /folders/wardgate /links \
    && ln -s wardgate-cli /links/wardgate-sh

# The base holds the programs that commands can use. It must have apt-get and useradd.
FROM ${CONCLAVE_BASE} AS conclave
ARG CONCLAVE_PACKAGES="ca-certificates git jq ripgrep"
RUN apt-get update \
    && apt-get install -y --no-install-recommends ${CONCLAVE_PACKAGES} \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10002 --user-group --home-dir /var/lib/wardgate-conclave conclave \
    && install -d -o conclave -g conclave /var/lib/wardgate-conclave /workspace
COPY --from=build /out/conclave /usr/local/bin/
ENV XDG_STATE_HOME=/var/lib
USER 10002:10002
HEALTHCHECK --interval=1m --timeout=30s CMD ["conclave", "doctor"]
ENTRYPOINT ["conclave"]

# A base for the agent's own image, or a place to try wardgate-cli with docker exec.
FROM ${AGENT_BASE} AS agent
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/wardgate-cli /links/ /usr/local/bin/
USER 10003:10003
HEALTHCHECK --interval=30s --timeout=10s CMD ["wardgate-cli", "conclaves"]
CMD ["sleep", "infinity"]

# Last, so that it is the default target.
FROM ${BROKER_BASE} AS broker
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=10001:10001 /folders/wardgate /var/lib/wardgate
COPY --from=build /out/wardgate /usr/local/bin/
# There is no /tmp, and SQLite may need temporary files.
ENV PATH=/usr/local/bin:/usr/bin:/bin SQLITE_TMPDIR=/var/lib/wardgate
WORKDIR /etc/wardgate
USER 10001:10001
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["wardgate", "health"]
ENTRYPOINT ["wardgate"]
