# CLI_CONFIG is the one file that wardgate-cli will ever read its server from.
CLI_CONFIG ?= /etc/wardgate-cli/config.yaml
BIN ?= bin

.PHONY: build demo test bench

build:
	CGO_ENABLED=0 go build -ldflags "-s -w -X 'main.configPath=$(CLI_CONFIG)'" -o "$(BIN)/" ./cmd/...

demo:
	@MAKE="$(MAKE)" sh examples/demo/demo.sh

test:
	go test ./...

# PEER is a folder with the existing Wardgate's binaries. ONLY picks workloads by a regular expression.
bench:
	CGO_ENABLED=0 go run ./bench -peer "$(PEER)" -only "$(ONLY)"
