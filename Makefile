# CLI_CONFIG is the one file that wardgate-cli will ever read its server from.
CLI_CONFIG ?= /etc/wardgate-cli/config.yaml
BIN ?= bin
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LINK = -s -w -X 'main.configPath=$(CLI_CONFIG)' -X 'wardgate/internal/version.release=$(VERSION)'

.PHONY: build install demo test bench

build:
	CGO_ENABLED=0 go build -ldflags "$(LINK)" -o "$(BIN)/" ./cmd/...
	ln -sf wardgate-cli "$(BIN)/wardgate-sh"

# For your own account: nothing that follows needs root.
install: CLI_CONFIG = $(HOME)/.config/wardgate-cli/config.yaml
install:
	CGO_ENABLED=0 go install -ldflags "$(LINK)" ./cmd/...
	ln -sf wardgate-cli "$$(dirname "$$(go list -f '{{.Target}}' ./cmd/wardgate-cli)")/wardgate-sh"

demo:
	@MAKE="$(MAKE)" sh examples/demo/demo.sh

test:
	go test ./...

# PEER is a folder with the AGPL Wardgate's binaries. ONLY picks workloads by a regular expression.
bench:
	CGO_ENABLED=0 go run ./bench -peer "$(PEER)" -srt "$(SRT)" -only "$(ONLY)"
