package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync/atomic"
)

const (
	cookieName = "mcpmux"
	policy     = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Guard admits only a browser that has shown the secret, and only on the page's own behalf.
type Guard struct {
	host string
	// prefix is the random first part of every path. A browser sends a host's cookies to all of
	// its ports, so only the cookie's path keeps it from another program on this machine.
	prefix                    string
	secret, singleUse, cookie string
	used                      atomic.Bool
	next                      http.Handler
}

// NewGuard protects a handler that listens on host, which is an address with its port.
func NewGuard(host string, next http.Handler) *Guard {
	prefix := "/" + strings.ToLower(rand.Text()[:12])
	return &Guard{host: host, prefix: prefix, secret: rand.Text(), singleUse: rand.Text(), cookie: rand.Text(), next: http.StripPrefix(prefix, next)}
}

// Address admits any browser.
func (g *Guard) Address() string { return "http://" + g.host + "/?secret=" + g.secret }

// SingleUseAddress admits one browser. It is for a command line, which other users can read.
func (g *Guard) SingleUseAddress() string { return "http://" + g.host + "/?secret=" + g.singleUse }

func (g *Guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	origin := r.Header.Get("Origin")
	cookie, _ := r.Cookie(cookieName)
	switch {
	case r.Host != g.host:
		http.Error(w, "This page is served only as "+g.host+".", http.StatusForbidden)
	case origin != "http://"+g.host && (origin != "" || r.Method != http.MethodGet):
		http.Error(w, "This request did not come from the page of mcpctl ui.", http.StatusForbidden)
	case r.URL.Path == "/" && g.accepts(r.URL.Query().Get("secret")):
		// Lax lets a copied link work from anywhere. Nothing is changed by a GET.
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.cookie, Path: g.prefix + "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, g.prefix+"/", http.StatusSeeOther)
	case cookie == nil || !equal(cookie.Value, g.cookie):
		http.Error(w, "Open the address that mcpctl ui printed first. It holds the secret that admits this browser.", http.StatusUnauthorized)
	default:
		g.next.ServeHTTP(w, r)
	}
}

func (g *Guard) accepts(secret string) bool {
	return equal(secret, g.secret) || equal(secret, g.singleUse) && !g.used.Swap(true)
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
