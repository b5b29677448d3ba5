package listener

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

func TestOnlyTheUserConfigTurnsItOn(t *testing.T) {
	h := harness.New(t)
	address, project := h.FreeAddress(), h.Project("project")
	on := obj{"http": obj{"listen": address}, "servers": obj{"a": h.Fake("a").Entry()}}
	h.Servers(obj{})
	h.Write("project/.mcp-mux.json", on)
	h.Connect(harness.Options{Dir: project})
	h.Connect(harness.Options{Args: []string{"--config", h.Write("given.json", on)}}).WaitTool("a__echo")
	h.MustCtl("reload")
	if listens(address) || h.Status().GetDaemon().GetHttp() != nil {
		t.Fatal("it listens")
	}
	if got := h.Ctl("token", "create", "x"); got.Code == 0 || !strings.Contains(got.Stderr, `"listen"`) {
		t.Errorf("token create: %+v", got)
	}

	h.Config(on)
	h.WaitStatus("the listener, in a daemon that stays", func(s harness.Status) bool {
		return s.GetDaemon().GetHttp().GetUrl() == "http://"+address+"/mcp" && s.GetDaemon().GetOrigin() != "on-demand"
	})
	stream := connect(t, h.Token("x"), harness.Legacy).listen()
	h.Servers(obj{})
	stream.all()
	harness.Eventually(t, "the port to close", func() bool { return !listens(address) })
}

func TestAFaultOfTheListenerStopsNothingElse(t *testing.T) {
	h := harness.New(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	servers := obj{"a": h.Fake("a").Entry()}
	h.Servers(servers)
	stdio := h.Connect(harness.Options{})
	for _, bad := range []struct{ listen, want string }{
		{"0.0.0.0:0", `needs "tls"`}, {h.Write("precious", "text"), "cannot listen"}, {taken.Addr().String(), "in use"},
	} {
		h.Config(obj{"servers": servers, "http": obj{"listen": bad.listen}})
		h.Ctl("reload")
		if status := strings.Join(strings.Fields(h.MustCtl("status")), " "); !strings.Contains(status, bad.want) || strings.Contains(status, "serves HTTP") {
			t.Errorf("%s: %s", bad.listen, status)
		}
		stdio.MustCall("a__echo", nil)
	}
	if h.Read("precious") != "text" {
		t.Error("a file made way for the socket")
	}
	wantDiagnosis := func(verdict, text string) {
		t.Helper()
		found := harness.Message{Raw: h.Ctl("doctor", "--json").Stdout}.Get(`findings.#(check=="http")`)
		if found.Get("verdict").Str != verdict || !strings.Contains(found.Raw, text) {
			t.Errorf("want %s with %q from doctor, got %s", verdict, text, found)
		}
	}
	wantDiagnosis("fault", "in use")
	_ = taken.Close()
	h.WaitStatus("the port, now that it is free", func(s harness.Status) bool { return s.GetDaemon().GetHttp().GetUrl() != "" })
	wantDiagnosis("ok", taken.Addr().String())
	stdio.Close()
	h.MustCtl("stop")
	wantDiagnosis("fault", "mcpctl start")
}

func TestTLS(t *testing.T) {
	h := harness.New(t)
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	h.Write("home/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	h.Write("home/.config/mcpmux/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	address := h.FreeAddress()
	h.Config(obj{"http": obj{"listen": address, "tls": obj{"cert": "~/cert.pem", "key": "key.pem"}}})
	endpoint, trusted := h.Token("x"), x509.NewCertPool()
	if trusted.AddCert(donor.Certificate()); endpoint.URL != "https://"+address+"/mcp" {
		t.Fatalf("the URL is %s", endpoint.URL)
	}
	endpoint.Client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}
	c := connect(t, endpoint, harness.Legacy)
	c.want(http.StatusOK, http.MethodPost, ping, "Host", donor.Certificate().DNSNames[0])
	c.want(http.StatusForbidden, http.MethodPost, ping, "Host", "other.invalid")
}

func TestAUnixSocket(t *testing.T) {
	h := harness.New(t)
	socket := h.Path("shared/mcp.sock")
	h.Config(obj{"http": obj{"listen": socket}})
	endpoint := h.Token("x")
	if endpoint.URL != "unix://"+socket+"#/mcp" {
		t.Errorf("the URL is %s", endpoint.URL)
	}
	endpoint.URL = "http://localhost/mcp"
	endpoint.Client.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", socket)
	}}
	c := connect(t, endpoint, harness.Legacy)
	h.MustCtl("restart")
	c.post(ping)
	h.Kill(h.DaemonPID())
	h.MustCtl("start")
	c.post(ping)
	c.want(http.StatusUnauthorized, http.MethodPost, ping, "Authorization", "")
}
