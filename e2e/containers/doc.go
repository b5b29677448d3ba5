// Package containers tests that no container is left: on a stand-in for docker, and with the tag podman on the real podman.
package containers
