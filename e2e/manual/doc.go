// Package manual tests README.md, CHANGELOG.md and docs/: it runs their shell
// examples, follows their links, and writes their generated parts.
// docs/development.md says how an example is written.
package manual
