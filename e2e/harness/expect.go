package harness

import (
	"slices"
	"strings"
	"testing"
)

// Equal wants got to be want.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Differ wants two different values.
func Differ[T comparable](t *testing.T, what string, a, b T) {
	t.Helper()
	if a == b {
		t.Errorf("%s: both are %v", what, a)
	}
}

// Contains wants each part in text.
func Contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.3000s", what, part, text)
		}
	}
}

// Lacks wants no part in text.
func Lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%s holds %q: %.600s", what, part, text[max(0, at-200):])
		}
	}
}

// Fails wants an error whose message holds each part.
func Fails(t *testing.T, reply Message, parts ...string) {
	t.Helper()
	if !reply.Failed() {
		t.Errorf("wanted an error, got %s", reply)
		return
	}
	Contains(t, "the error", reply.Text(), parts...)
}

// Offers wants the session's tools, less gateway_status, to be exactly these.
func Offers(t *testing.T, c *Client, tools ...string) {
	t.Helper()
	got := slices.DeleteFunc(c.Tools(), func(name string) bool { return name == "gateway_status" })
	slices.Sort(got)
	slices.Sort(tools)
	if !slices.Equal(got, tools) {
		t.Errorf("tools: got %v, want %v", got, tools)
	}
}
