version: "2"

run:
  timeout: 10m
  allow-parallel-runners: true
  build-tags: [clients, conformance, readme]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - gocyclo
    - intrange
    - makezero
    - misspell
    - modernize
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocyclo:
      min-complexity: 30
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # A call travels one way: host, frontend, control, gateway, session, registry, server,
        # view, builtin, instance, catalog, backend, transport and process, call.
        below-host:
          files: ["**/daemon/internal/**", "!**/daemon/internal/host/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/host, desc: nothing imports upward}]
        below-frontend:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/frontend, desc: nothing imports upward}]
        below-control:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/control, desc: nothing imports upward}]
        below-gateway:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/gateway, desc: nothing imports upward}]
        below-session:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway,session}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/session, desc: nothing imports upward}]
        below-registry:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway,session,registry}/**", "!**/server/servertest/**", "!$test"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/registry, desc: nothing imports upward}]
        below-server:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway,session,registry,server}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/server, desc: nothing imports upward}]
        below-view:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway,session,registry,server,view}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/view, desc: nothing imports upward}]
        below-builtin:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway,session,registry,server,view,builtin}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/builtin, desc: nothing imports upward}]
        below-instance:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway,session,registry,server,view,builtin,instance}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/instance, desc: nothing imports upward}]
        below-catalog:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway,session,registry,server,view,builtin,instance,catalog}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/catalog, desc: nothing imports upward}]
        below-backend:
          files: ["**/daemon/internal/**", "!**/daemon/internal/{host,frontend,control,gateway,session,registry,server,view,builtin,instance,catalog,backend}/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon/internal/backend, desc: nothing imports upward}]
        leaves:
          files: ["**/daemon/internal/{call,plan}/**"]
          deny:
            - {pkg: github.com/mcpmux/mcpmux/daemon/internal/process$, desc: nothing imports upward}
            - {pkg: github.com/mcpmux/mcpmux/daemon/internal/transport/stdio, desc: nothing imports upward}
            - {pkg: github.com/mcpmux/mcpmux/daemon/internal/transport/http, desc: nothing imports upward}
            - {pkg: github.com/mcpmux/mcpmux/daemon/internal/settings, desc: nothing imports upward}
        shared:
          files: ["$all", "!**/daemon/**", "!**/e2e/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/daemon, desc: the daemon is reached over gRPC}]
        internal:
          files: ["**/internal/**", "!**/{ctl,daemon,shim,e2e}/**"]
          deny:
            - {pkg: github.com/mcpmux/mcpmux/ctl, desc: nothing imports upward}
            - {pkg: github.com/mcpmux/mcpmux/shim, desc: nothing imports upward}
            - {pkg: github.com/mcpmux/mcpmux/systemd, desc: nothing imports upward}
            - {pkg: github.com/mcpmux/mcpmux/launchd, desc: nothing imports upward}
        shim:
          files: ["**/shim/**", "!$test"]
          deny:
            - {pkg: github.com/spf13/cobra, desc: every session pays for the shim's size}
            - {pkg: github.com/mark3labs/mcp-go, desc: every session pays for the shim's size}
            - {pkg: github.com/mcpmux/mcpmux/internal/config, desc: only the daemon reads config for a session}
        product:
          files: ["$all", "!$test", "!**/e2e/**"]
          deny: [{pkg: github.com/mcpmux/mcpmux/e2e, desc: it is for tests}]
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
