// Package confine is the step in front of a confined command on Linux. Started with its Command, a program that imports
// it gives up all but what they grant, and becomes the command. What to grant is left to package sandbox.
package confine
