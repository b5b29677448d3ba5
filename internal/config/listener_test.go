package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAListenerIsSafeOrRefused(t *testing.T) {
	const tls = `,"tls":{"cert":"c.pem","key":"k.pem"}`
	for members, fault := range map[string]string{
		`"listen":"127.0.0.1:7411"`:                      "",
		`"listen":"[::1]:7411"`:                          "",
		`"listen":"localhost:7411"`:                      "",
		`"listen":"~/mcp.sock"`:                          "",
		`"listen":"0.0.0.0:7411"` + tls:                  "",
		`"listen":"0.0.0.0:7411"`:                        `needs "tls"`,
		`"listen":":7411"`:                               `needs "tls"`,
		`"listen":"[::]:7411"`:                           `needs "tls"`,
		`"listen":"localhost.example:7411"`:              `needs "tls"`,
		`"listen":"0.0.0.0:7411","tls":{}`:               `needs "tls"`,
		`"listen":"0.0.0.0:7411","tls":{"cert":"c"}`:     `needs both`,
		`"listen":"http://127.0.0.1:7411"`:               `such as "127.0.0.1:7411"`,
		`"listen":"127.0.0.1:74110"`:                     `such as "127.0.0.1:7411"`,
		`"listen":"7411"`:                                `such as "127.0.0.1:7411"`,
		`"listen":"${HOME}/mcp.sock"`:                    "not expanded",
		`"lisen":"127.0.0.1:7411"`:                       `did you mean "listen"`,
		`"listen":"127.0.0.1:7411","allowedHosts":["*"]`: "one name or address",
	} {
		file := parse(`{"servers":{"a":{"command":"x"}},"http":{` + members + `}}`)
		if got := file.Listener.Fault; (got == "") != (fault == "") || !strings.Contains(got, fault) {
			t.Errorf("%s: got the fault %q, want %q", members, got, fault)
		}
		if file.Broken || file.Server("a").Fault != "" {
			t.Errorf("%s: the servers suffer: %v", members, file.Diagnostics)
		}
	}
}

func TestAProjectFileHasNoListener(t *testing.T) {
	file := Parse(filepath.Join("project", ProjectFileName), []byte(`{"http":{"listen":"127.0.0.1:7411"}}`))
	if file.Listener != nil || len(file.Diagnostics) != 1 || !strings.Contains(file.Diagnostics[0].Message, "only in the user config") {
		t.Errorf("got %+v and %v", file.Listener, file.Diagnostics)
	}
}
