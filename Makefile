MODULE  := github.com/mcpmux/mcpmux
PREFIX  ?= $(HOME)/.local
VERSION ?= 0.2.0
CHANNEL ?= development
BIN     ?= bin
LDFLAGS  = -s -w -X $(MODULE)/internal/version.Version=$(VERSION) -X $(MODULE)/internal/version.Channel=$(CHANNEL)
BUF     := npx --yes @bufbuild/buf@1.76.0

.PHONY: build generate reference

build:
	CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -ldflags '$(LDFLAGS)' -o '$(BIN)/' ./daemon/cmd/... ./shim/cmd/... ./ctl/cmd/...

generate:
	$(BUF) generate --template proto/buf.gen.yaml

# The manual's lists of commands and config keys. With -race it reuses what make test has compiled.
reference:
	go test -race -count=1 ./e2e/manual -run TestReferenceIsCurrent -update

.PHONY: clients

e2e/clients/node_modules: e2e/clients/package-lock.json
	cd e2e/clients && npm ci --no-audit --no-fund
	touch $@

# Linux only: the real clients run in a network namespace with loopback alone.
clients: build e2e/node_modules e2e/clients/node_modules
	go test -tags clients -count=1 -v -exec '$(CURDIR)/e2e/clients/offline' ./e2e/clients

.PHONY: test test-dependencies lint lint-page demo

e2e/node_modules: e2e/package.json e2e/package-lock.json
	cd e2e && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

e2e/remote/node_modules: e2e/remote/package-lock.json
	cd e2e/remote && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

e2e/page/node_modules: e2e/page/package-lock.json
	cd e2e/page && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

test-dependencies: e2e/remote/node_modules e2e/node_modules e2e/bench/catalogs/node_modules e2e/page/node_modules

test: test-dependencies
	GORACE=atexit_sleep_ms=0 go test -race -vet=off -p 3 -timeout 12m ./...

# With -race, vet and the linters reuse what the tests have compiled.
lint: lint-page
	go vet -race ./...
	GOFLAGS="$$(go env GOFLAGS) -race" golangci-lint run
	$(BUF) lint
	rm -rf .tools/generated
	$(BUF) generate --template proto/buf.gen.yaml --output .tools/generated
	diff -r -x '*.proto' .tools/generated/proto/mcpmux proto/mcpmux

lint-page: e2e/node_modules e2e/page/node_modules
	e2e/page/node_modules/.bin/biome ci --error-on-warnings
	e2e/page/node_modules/.bin/tsc -p ctl/internal/web
	e2e/page/node_modules/.bin/tsc -p e2e/page

# make demo UI=1 opens mcpctl ui on a busy scratch gateway, until Ctrl-C.
demo: build e2e/node_modules
	$(if $(UI),CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -o .tools/demo/server ./e2e/servers/demo)
	CGO_ENABLED=0 go run -trimpath -tags grpcnotrace ./e2e/demo $(if $(UI),-ui) '$(BIN)' $(if $(UI),.tools/demo/server,e2e/node_modules)

.PHONY: bench bench-search soak bench-programs

e2e/bench/catalogs/node_modules: e2e/bench/catalogs/package-lock.json
	cd e2e/bench/catalogs && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

e2e/bench/bridge/node_modules: e2e/bench/bridge/package-lock.json
	cd e2e/bench/bridge && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

bench-programs: build
	CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -ldflags '-s -w' -o '$(BIN)/bench/' ./e2e/bench/...

# Linux only. For the flags: make bench BENCHFLAGS=-help
bench: bench-programs e2e/bench/bridge/node_modules
	'$(BIN)/bench/bench' -bin '$(BIN)' $(BENCHFLAGS)

bench-search: bench-programs e2e/bench/catalogs/node_modules
	'$(BIN)/bench/bench' -bin '$(BIN)' -cases search $(BENCHFLAGS)

soak: bench-programs
	'$(BIN)/bench/bench' -bin '$(BIN)' -cases soak $(BENCHFLAGS)

.PHONY: conformance

e2e/conformance/node_modules: e2e/conformance/package-lock.json
	cd e2e/conformance && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

# The suite needs Node.js 22; one in .tools/node comes before the system's.
conformance: e2e/conformance/node_modules
	PATH="$(CURDIR)/.tools/node/bin:$$PATH" go test -tags conformance -count=1 -v $(TESTFLAGS) ./e2e/conformance

# The Python SDK, for the test of a server built on it.
.tools/python:
	micromamba create -q -y -p '$(CURDIR)/$@' -c conda-forge python=3.12 mcp=1.28.1

# The launchers and the version manager that are tested beside npx.
.tools/launchers:
	micromamba create -q -y -p '$(CURDIR)/$@' -c conda-forge nodejs=24 pnpm=10 python=3.12 uv=0.12 mise

.PHONY: launchers

# The tests of launchers under each major version of npm and pnpm.
launchers: .tools/launchers
	set -e; for launcher in npm@9 npm@10 npm@11 npm@12 pnpm@10 pnpm@11 pnpm@12; do \
		npm install --silent --prefix .tools/$$launcher $$launcher; \
		case $$launcher in npm*) others='Pnpm|Uvx|Python|Managers|/pnpm|/uvx';; *) others='Npx|Uvx|Python|Managers|Data|Worktrees|/npx|/uvx';; esac; \
		go test ./daemon/internal/process/launcher -skip "$$others" -launchers.path '$(CURDIR)'/.tools/$$launcher/node_modules/.bin; \
	done

.PHONY: readme

# Linux only: the README's commands as printed, on a clone of the last commit. One of them is make test.
readme:
	go test -tags readme -count=1 -v -timeout 40m -run TestTheReadmeOnAFreshClone$(STEP) ./e2e/service

.PHONY: podman

# Linux only: the tests of containers on the real podman and runc as well.
podman:
	go test -tags podman -count=1 -v ./e2e/containers

.PHONY: install uninstall extras dist cross breaking api-snapshot

DIST    ?= dist
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
NFPM    ?= $(CURDIR)/.tools/nfpm-2.48.0/nfpm
EXTRAS  := .tools/extras
# A shell such as zsh leaves the ~ of PREFIX=~/opt as it is.
INTO    := $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(subst ~/,$(HOME)/,$(PREFIX)),$(PREFIX))

extras:
	rm -rf $(EXTRAS)
	umask 022 && CGO_ENABLED=0 go run -trimpath -tags grpcnotrace ./packaging/generate $(EXTRAS)

install uninstall: export INTO := $(INTO)

# install(1) replaces a file rather than writing into it, so running programs go on.
install: extras
	$(MAKE) build CHANNEL=release BIN=.tools/release
	mkdir -p "$$INTO/bin" "$$INTO/share"
	install -m 755 .tools/release/* "$$INTO/bin/"
	cp -R $(EXTRAS)/share/. "$$INTO/share/"

# Run mcpctl service uninstall or mcpctl stop first.
uninstall:
	cd "$$INTO" && rm -f bin/mcpmuxd bin/mcpmux bin/mcpctl share/man/man1/mcpmux.1 share/man/man1/mcpmuxd.1 share/man/man1/mcpctl.1 share/man/man1/mcpctl-*.1 \
		share/bash-completion/completions/mcpctl share/zsh/site-functions/_mcpctl share/fish/vendor_completions.d/mcpctl.fish

dist: extras
	test -x '$(NFPM)' || CGO_ENABLED=0 GOBIN="$$(dirname '$(NFPM)')" go install -trimpath github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
	VERSION='$(VERSION)' DIST='$(DIST)' TARGETS='$(TARGETS)' EXTRAS=$(EXTRAS) NFPM='$(NFPM)' RELEASE_URL='$(RELEASE_URL)' packaging/dist

cross:
	CGO_ENABLED=0 go run -trimpath -tags grpcnotrace ./e2e/typecheck darwin/arm64 windows/amd64

# Running shims of a release must go on working with every later daemon.
breaking:
	$(BUF) breaking --against proto/released.binpb

api-snapshot:
	$(BUF) build --exclude-source-info -o proto/released.binpb
