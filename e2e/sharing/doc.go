// Package sharing tests the use of servers from many sessions: who gets which
// process, when it runs, and that each message reaches the right one.
package sharing
