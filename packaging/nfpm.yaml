# The deb and the rpm. packaging/dist sets the variables, and runs nfpm in a folder laid out as /usr.
name: mcpmux
version: ${VERSION}
arch: ${GOARCH}
maintainer: mcpmux
description: |-
  Local gateway that shares MCP servers among clients
  One daemon per user runs the servers, and each client reaches them through a small stdio shim.
section: devel
priority: optional
license: MIT
umask: 0o022
contents:
  - {src: bin/*, dst: /usr/bin/}
  - {src: share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: share/bash-completion/completions/mcpctl, dst: /usr/share/bash-completion/completions/mcpctl}
  - {src: share/fish/vendor_completions.d/mcpctl.fish, dst: /usr/share/fish/vendor_completions.d/mcpctl.fish}
  - {src: share/zsh/site-functions/_mcpctl, dst: /usr/share/zsh/vendor-completions/_mcpctl, packager: deb}
  - {src: share/zsh/site-functions/_mcpctl, dst: /usr/share/zsh/site-functions/_mcpctl, packager: rpm}
  - {src: lib/systemd/user/mcpmuxd.service, dst: /usr/lib/systemd/user/mcpmuxd.service}
  - {src: LICENSE, dst: /usr/share/doc/mcpmux/copyright, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/mcpmux/LICENSE, packager: rpm}
