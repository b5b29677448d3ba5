package main

func passOnFileLimit() {}
