name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - if: runner.os != 'Windows'
        uses: mamba-org/setup-micromamba@v2
      - if: runner.os != 'Windows'
        run: make .tools/python .tools/launchers

      - if: runner.os == 'Linux'
        run: command -v chromium || { sudo apt-get update && sudo apt-get install -y chromium; }
      - name: Test as root, which a private systemd needs
        if: runner.os == 'Linux'
        run: sudo env "PATH=$PATH" CI=true GOFLAGS=-buildvcs=false make test
      - if: runner.os == 'Windows'
        run: choco install make --no-progress
      - if: runner.os != 'Linux'
        run: make test
