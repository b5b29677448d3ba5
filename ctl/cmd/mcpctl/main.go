// Command mcpctl operates the mcpmux gateway.
package main

import (
	"os"

	"github.com/mcpmux/mcpmux/ctl"
)

func main() { os.Exit(ctl.Main()) }
