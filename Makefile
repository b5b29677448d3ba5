MODULE  := github.com/mcpmux/mcpmux
PREFIX  ?= $(HOME)/.local
VERSION ?= 0.1.0
CHANNEL ?= development
BIN     ?= bin
LDFLAGS  = -s -w -X $(MODULE)/internal/version.Version=$(VERSION) -X $(MODULE)/internal/version.Channel=$(CHANNEL)
BUF     := npx --yes @bufbuild/buf@1.76.0

.PHONY: build generate

build:
	CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -ldflags '$(LDFLAGS)' -o '$(BIN)/' ./daemon/cmd/... ./shim/cmd/... ./ctl/cmd/...

generate:
	$(BUF) generate --template proto/buf.gen.yaml
