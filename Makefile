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

.PHONY: clients

e2e/clients/node_modules: e2e/clients/package-lock.json
	cd e2e/clients && npm ci --no-audit --no-fund
	touch $@

# Linux only: the real clients run in a network namespace with loopback alone.
clients: build e2e/node_modules e2e/clients/node_modules
	go test -tags clients -count=1 -v -exec '$(CURDIR)/e2e/clients/offline' ./e2e/clients
