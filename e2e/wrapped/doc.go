// Package wrapped tests mcpmux -- COMMAND: that a client sees what it would see of the command itself, with a daemon and without.
package wrapped
