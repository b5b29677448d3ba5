package main

import "os"

func pollableStdio() (stdin, stdout *os.File, restore func()) { return os.Stdin, os.Stdout, func() {} }
